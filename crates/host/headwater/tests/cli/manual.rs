//! The README says what the program does.

use crate::program::{headwater, project, run};

#[test]
fn the_readmes_first_command_prints_what_it_shows() {
    let readme = std::fs::read_to_string(project().join("README.md")).unwrap();
    let (_, rest) = readme.split_once("cargo run -q -- query \"").unwrap();
    let (sql, rest) = rest.split_once('"').unwrap();
    let shown = rest.split("```text\n").nth(1).unwrap().split("…\n").next().unwrap();
    let mut command = headwater(&["query", sql, "--output", "table"]);
    command.current_dir(project());
    let ran = run(command, "");
    assert!(shown.lines().count() > 3 && ran.says(0, &[]).out.starts_with(shown), "{}", ran.out);
}

#[test]
fn every_flag_is_in_the_reference() {
    let reference = std::fs::read_to_string(project().join("docs/commands.md")).unwrap();
    for command in ["query", "agent", "keygen"] {
        let help = run(headwater(&[command, "--help"]), "").out;
        let flags: Vec<&str> =
            help.split([' ', '\n']).filter(|word| word.starts_with("--") && *word != "--help").collect();
        assert!(!flags.is_empty());
        flags.iter().for_each(|flag| assert!(reference.contains(flag), "{command} {flag}"));
    }
}
