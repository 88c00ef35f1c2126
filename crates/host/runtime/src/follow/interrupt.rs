use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use crate::system::{StopSignals, event_loop};

/// How long a query has to tidy up. It may be blocked on output that nobody reads.
const GRACE: Duration = Duration::from_secs(2);

/// Whether Ctrl-C or SIGTERM has come. From the first call on, they ask for an end rather than force one at once.
pub(crate) fn interrupted() -> bool {
    static LISTENING: Once = Once::new();
    static INTERRUPTED: AtomicBool = AtomicBool::new(false);
    let listen = || {
        let heard = event_loop().and_then(|events| events.block_on(async { Ok(StopSignals::new()?.next().await) }));
        if let Ok(signal) = heard {
            INTERRUPTED.store(true, Relaxed);
            std::thread::sleep(GRACE);
            std::process::exit(128 + signal);
        }
    };
    // Without the thread, the signals keep their usual effect.
    LISTENING.call_once(|| drop(std::thread::Builder::new().name("signals".into()).spawn(listen)));
    INTERRUPTED.load(Relaxed)
}
