//! `headwater demo`: a web shop's fleet on loopback, with its three jobs live.

mod dashboard;
mod folder;
mod host;
mod jobs;
mod keys;
mod shop;
mod traffic;

use std::io::{Write, stdout};
use std::time::Duration;

use headwater_model::Failure;
use headwater_runtime::Stop;

use self::dashboard::Dashboard;
use self::host::{Host, OUTAGE};
use self::jobs::News;
use self::keys::Keys;
use self::shop::Shop;
use crate::interrupt::Interrupt;
use crate::terminal::{Ink, Screen, status, style, table};

const TICK: Duration = Duration::from_millis(100);

pub(crate) fn run() -> Result<(), Failure> {
    let interrupt = Interrupt::of_process()?;
    show(&mut Shop::open()?, &interrupt).or_else(Stop::unless_closed)
}

fn show(shop: &mut Shop, interrupt: &Interrupt) -> Result<(), Stop> {
    let (names, news) = jobs::start(shop)?;
    let mut dashboard = Dashboard::new(names, style());
    let mut screen = Screen::open();
    let keys = screen.as_ref().and_then(|_| Keys::open());
    print(&introduction(shop))?;
    if keys.is_none() {
        print(&shop.hosts.iter().map(state).collect::<Vec<_>>())?;
    }
    while !interrupt.has_come() {
        match keys.as_ref().and_then(Keys::pressed) {
            Some(b'k') => shop.kill_a_host()?,
            Some(b'q') => break,
            _ => {}
        }
        let mut events = Vec::new();
        for host in shop.tend()?.into_iter().map(|place| &shop.hosts[place]) {
            events.extend([String::new(), state(host)]);
        }
        for news in news.try_iter() {
            let (place, header, rows) = match news {
                News::Frame(place, header, rows) => (place, header, rows),
                News::Failed(failure) => return Err(failure.into()),
            };
            let is_latest = dashboard.take(place, &header, &rows)?;
            events.extend([String::new(), status(&header, false) + if is_latest { "" } else { " · revised" }]);
            events.extend(table(&rows, style())?);
        }
        match &mut screen {
            Some(screen) => {
                let help = if keys.is_some() { "k kills a host · q or Ctrl-C ends the demo" } else { "" };
                let lines = [dashboard.lines(&shop.hosts), vec![Ink::Dim.on(help, style().colour)]];
                screen.draw(&lines.concat()).map_err(Stop::of_writing)?;
            }
            None => print(&events)?,
        }
        std::thread::sleep(TICK);
    }
    Ok(())
}

fn introduction(shop: &Shop) -> Vec<String> {
    vec![
        format!("A web shop on {} hosts, each with its own agent and logs, and three standing jobs.", shop.hosts.len()),
        format!("Console: {}", shop.console),
        format!("Shell:   headwater query --agent {} --key-file {}", shop.addresses[0], shop.key_file.display()),
        String::new(),
    ]
}

fn state(host: &Host) -> String {
    match host.process() {
        Ok(id) => format!("{} is up. To kill it: kill -9 {id}", host.name),
        Err(_) => format!("{} is dead. It starts again in {} s.", host.name, OUTAGE.as_secs()),
    }
}

fn print(lines: &[String]) -> Result<(), Stop> {
    lines.iter().try_for_each(|line| writeln!(stdout(), "{line}")).map_err(Stop::of_writing)
}
