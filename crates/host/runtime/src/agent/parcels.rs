//! Carries parcels between peers: the roll-up's header, the summary with the number of records, then the blocks.

use std::net::SocketAddr;
use std::time::Instant;

use headwater_cbt::{Run, RunBuilder};
use headwater_engine::Resources;
use headwater_model::{Budget, Failure};
use headwater_net::{Endpoint, Receiver, Sender};
use headwater_node::{Parcel, Summary, decode, encode};

use super::traffic::Traffic;

/// What one end of a transfer holds in QUIC's buffers.
const TRANSFER_MEMORY: usize = 512 << 10;
const PART: &str = "a block on the network";

pub(super) async fn send(
    endpoint: &Endpoint,
    to: SocketAddr,
    header: &[u8],
    parcel: &Parcel,
    budget: &Budget,
    traffic: &Traffic,
) -> Result<(), Failure> {
    let mut sender = endpoint.transfer(to).await.map_err(Failure::trouble)?;
    sender.send(header).await.map_err(Failure::trouble)?;
    let summary = encode(&(&parcel.summary, parcel.run.len()));
    sender.send(&summary).await.map_err(Failure::trouble)?;
    send_blocks(&mut sender, &parcel.run, budget).await?;
    traffic.sent.partials.add((header.len() + summary.len()) as u64 + parcel.run.compressed_bytes());
    sender.finish().await.map_err(Failure::trouble)
}

/// Sends a run's blocks as fast as the other end takes them.
pub(super) async fn send_blocks(sender: &mut Sender, run: &Run, budget: &Budget) -> Result<(), Failure> {
    let (mut bytes, mut memory) = (Vec::new(), budget.empty_reservation(PART));
    for block in run.blocks() {
        memory.resize(memory.bytes().max(TRANSFER_MEMORY.min(run.compressed_bytes() as usize) + 2 * block.len()))?;
        block.read(&mut bytes).map_err(Failure::trouble)?;
        sender.send(&bytes).await.map_err(Failure::trouble)?;
    }
    Ok(())
}

/// The header and its parcel, once both have come whole. If this host has no room for the parcel, it is a failure's.
pub(super) async fn receive(
    mut receiver: Receiver,
    host: &str,
    resources: &Resources,
    traffic: &Traffic,
) -> Result<(Vec<u8>, Parcel), Failure> {
    let began = Instant::now();
    let mut part = async || {
        receiver.next().await.map_err(Failure::trouble)?.ok_or_else(|| Failure::trouble("a parcel ended too soon"))
    };
    let (header, summary) = (part().await?, part().await?);
    let bytes = (header.len() + summary.len()) as u64;
    let (summary, records): (Summary, u64) = decode(&summary)?;
    let mut builder = RunBuilder::new(resources.store.clone());
    let mut memory = resources.budget.empty_reservation(PART);
    while let Some(length) = receiver.next_len().await.map_err(Failure::trouble)? {
        let room = memory.resize(memory.bytes().max(TRANSFER_MEMORY + 2 * length)).map_err(Failure::from);
        let block = if room.is_ok() {
            receiver.next().await.map_err(Failure::trouble)?.unwrap_or_default()
        } else {
            Vec::new()
        };
        if let Err(failure) = room.and_then(|()| builder.push_block(&block).map_err(Failure::trouble)) {
            return Ok((header, failure.within(&format!("on {host}")).into()));
        }
    }
    let run = builder.finish();
    if run.len() != records {
        return Err(Failure::trouble(format!("a parcel has {} of its {records} records", run.len())));
    }
    traffic.count_transfer(bytes + run.compressed_bytes(), began.elapsed());
    Ok((header, Parcel { summary, run }))
}
