//! Asks a fleet, through any one of its agents.

use std::net::SocketAddr;

use headwater_model::Failure;
use headwater_net::{Credential, Receiver};
use headwater_node::{AnswerHead, Call, Ending, FrameDecoder, decode, encode};
use headwater_plan::{Catalog, Declared, Query};

use crate::audience::Frames;
use crate::system::{event_loop, resolve_one};
use crate::{Audience, QueryOptions, Stop};

pub struct Client {
    agent: SocketAddr,
    credential: Credential,
    events: tokio::runtime::Runtime,
}

impl Client {
    pub fn new(agent: &str, credential: Credential) -> Result<Self, Failure> {
        Ok(Self { agent: resolve_one(agent)?, credential, events: event_loop()? })
    }

    /// Of `catalog`, only the views are sent.
    pub fn run(
        &self,
        query: &Query,
        catalog: &Catalog,
        options: QueryOptions,
        audience: &mut dyn Audience,
    ) -> Result<Ending, Stop> {
        let views = catalog.iter().filter_map(|(name, declared)| match declared {
            Declared::View(text) => Some((name.to_owned(), text.clone())),
            Declared::Stream(_) => None,
        });
        let call =
            Call { query: query.clone(), views: views.collect(), times: options.times, by_window: options.by_window };
        self.events.block_on(async {
            let (mut sender, mut receiver) =
                headwater_net::call(self.agent, &self.credential).await.map_err(Failure::trouble)?;
            sender.send(&encode(&call)).await.map_err(Failure::trouble)?;
            sender.finish().await.map_err(Failure::trouble)?;
            receive(&mut receiver, options.strict, audience).await
        })
    }
}

async fn receive(receiver: &mut Receiver, strict: bool, audience: &mut dyn Audience) -> Result<Ending, Stop> {
    let cut_short = || Failure::trouble("the agent's answer was cut short");
    let head = receiver.next().await.map_err(Failure::trouble)?.ok_or_else(cut_short)?;
    let head: AnswerHead = decode::<Result<_, Failure>>(&head)??;
    let decoder = FrameDecoder::new(&head)?;
    let (mut frames, mut received) = (Frames::new(audience, head.ending.header(strict)), 0);
    while let Some(block) = receiver.next().await.map_err(Failure::trouble)? {
        for (window_end, rows) in decoder.decode(&block)? {
            received += rows.num_rows() as u64;
            frames.give(window_end, &rows)?;
        }
    }
    if received != head.rows {
        return Err(cut_short().into());
    }
    frames.finish(decoder.schema())?;
    Ok(head.ending)
}
