//! Serves one client: reads its query, and streams the node's replies back.

use std::net::SocketAddr;

use headwater_model::{Budget, Failure};
use headwater_net::{Call, NetError, Receiver, Sender};
use headwater_node::{CallId, Head, Reply, decode, encode};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Duration, sleep, timeout};

use super::driver::Input;
use super::parcels::send_blocks;

/// Room for the longest script, and for views as long again.
const LONGEST_CALL: usize = 3 << 20;
const PATIENCE: Duration = Duration::from_secs(30);
/// The pause between the rounds of a followed query whose hosts have caught up.
const BETWEEN_ROUNDS: Duration = Duration::from_millis(200);

pub(super) type Replied = Result<Box<Reply>, Failure>;

pub(super) async fn serve(id: CallId, call: Call, inputs: mpsc::Sender<Input>, budget: Budget) {
    let Call { from, name, receiver, mut sender, gone, .. } = call;
    let conversation = async {
        let replied = async {
            let call = read_call(receiver, &name, from).await?;
            converse(id, call, &mut sender, &inputs, &budget).await
        };
        if let Err(failure) = replied.await {
            sender.send(&encode(&Err::<(), _>(failure))).await?;
        }
        sender.finish().await
    };
    tokio::select! {
        result = conversation => result.unwrap_or_else(|error| tracing::debug!(%from, %error, "a call was cut short")),
        () = gone => {}
    }
    drop(inputs.send(Input::HangUp(id)).await);
}

async fn read_call(mut receiver: Receiver, name: &str, from: SocketAddr) -> Result<headwater_node::Call, Failure> {
    receiver.limit_parts(LONGEST_CALL);
    // Letting go of the stream before its end would tell the client that its call had been cut short.
    let whole = async { Ok::<_, NetError>((receiver.next().await?, receiver.next().await?)) };
    let (asked, _end) = timeout(PATIENCE, whole).await.map_err(Failure::trouble)?.map_err(Failure::trouble)?;
    let call: headwater_node::Call = decode(&asked.unwrap_or_default())?;
    let sql: String = call.query.sql.text().chars().take(1000).collect();
    tracing::info!(client = ?name, %from, ?sql, "query");
    Ok(call)
}

/// The node is asked for a reply only when the client has taken the last, so none piles up.
async fn converse(
    id: CallId,
    call: headwater_node::Call,
    sender: &mut Sender,
    inputs: &mpsc::Sender<Input>,
    budget: &Budget,
) -> Result<(), Failure> {
    let mut call = Some(Box::new(call));
    loop {
        let (reply, replied) = oneshot::channel();
        inputs.send(Input::Call { id, call: call.take(), reply }).await.map_err(Failure::trouble)?;
        let Reply { head, run } = *replied.await.map_err(Failure::trouble)??;
        sender.send(&encode(&Ok::<_, Failure>((&head, run.blocks().len() as u64)))).await.map_err(Failure::trouble)?;
        send_blocks(sender, &run, budget).await?;
        match head {
            Head::Answer(_) => return Ok(()),
            Head::Report { pace, .. } if pace.heartbeat.is_none() => return Ok(()),
            Head::Report { pace, .. } if pace.behind.is_empty() => sleep(BETWEEN_ROUNDS).await,
            Head::Report { .. } | Head::Following(_) => {}
        }
    }
}
