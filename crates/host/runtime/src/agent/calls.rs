//! Serves one client: reads its query, waits for the node's reply, and streams that back.

use headwater_model::{Budget, Failure};
use headwater_net::Call;
use headwater_node::{Answer, AnswerHead, CallId, decode, encode};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Duration, timeout};

use super::driver::Input;
use super::parcels::send_blocks;

/// Room for the longest script, and for views as long again.
const LONGEST_CALL: usize = 3 << 20;
const PATIENCE: Duration = Duration::from_secs(30);

pub(super) type Reply = Result<Box<Answer>, Failure>;

pub(super) async fn serve(id: CallId, call: Call, inputs: mpsc::Sender<Input>, budget: Budget) {
    let Call { from, name, mut receiver, mut sender, gone, .. } = call;
    let conversation = async {
        receiver.limit_parts(LONGEST_CALL);
        let asked = timeout(PATIENCE, receiver.next()).await.map_err(Failure::trouble)?.map_err(Failure::trouble)?;
        let reply = match decode::<headwater_node::Call>(&asked.unwrap_or_default()) {
            Ok(call) => {
                let sql: String = call.query.sql.text().chars().take(1000).collect();
                tracing::info!(client = ?name, %from, ?sql, "query");
                let (reply, replied) = oneshot::channel();
                inputs.send(Input::Call { id, call: Box::new(call), reply }).await.map_err(Failure::trouble)?;
                replied.await.map_err(Failure::trouble)?
            }
            Err(failure) => Err(failure),
        };
        let head: Result<&AnswerHead, &Failure> = reply.as_ref().map(|answer| &answer.head);
        sender.send(&encode(&head)).await.map_err(Failure::trouble)?;
        send_blocks(sender, &reply.map(|answer| answer.frames).unwrap_or_default(), &budget).await
    };
    tokio::select! {
        result = conversation => result.unwrap_or_else(|failure| tracing::debug!(%from, %failure, "a call was cut short")),
        () = gone => {}
    }
    drop(inputs.send(Input::HangUp(id)).await);
}
