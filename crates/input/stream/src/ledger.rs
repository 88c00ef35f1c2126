//! Adding up a scan's findings in the order of each file, whatever order its chunks are finished in.
//!
//! That gives every example its true line without a second pass, and the same tally on any number of threads.

use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use headwater_model::{Problem, Sighting, Tally, lock};
use headwater_scan::{Findings, History};
use headwater_source::Input;

use crate::report::add_up;

/// Shared by a scan's readers, each of which holds its lock for a moment after each chunk.
pub(crate) struct Ledger {
    inputs: Arc<[Input]>,
    book: Mutex<Book>,
    entered: Condvar,
}

#[derive(Default)]
struct Book {
    tally: Tally,
    accounts: Vec<Account>,
    /// The findings of chunks that were finished before an earlier one, by input and index.
    early: BTreeMap<(usize, u64), Findings>,
    waiting: usize,
    /// Some chunk will never be entered.
    abandoned: bool,
}

/// How far one input has been added up.
#[derive(Clone, Default)]
struct Account {
    chunks: u64,
    lines: u64,
    history: History,
    unreadable: bool,
}

impl Ledger {
    pub(crate) fn new(inputs: Arc<[Input]>) -> Self {
        let book = Book { accounts: vec![Account::default(); inputs.len()], ..Book::default() };
        Self { inputs, book: Mutex::new(book), entered: Condvar::new() }
    }

    /// Whether an input is read from the middle, so that its lines have no known numbers.
    pub(crate) fn starts_midway(&self, input: usize) -> bool {
        self.inputs[input].part().start > 0
    }

    /// `preamble_lines` come before the input's first chunk.
    pub(crate) fn enter(&self, input: usize, index: u64, preamble_lines: u64, findings: Findings) {
        let book = &mut *lock(&self.book);
        if index == 0 {
            book.accounts[input].lines = preamble_lines;
        }
        book.early.insert((input, index), findings);
        while let Some(next) = book.early.remove(&(input, book.accounts[input].chunks)) {
            book.add(input, self.inputs[input].name(), next);
        }
        if book.waiting > 0 {
            self.entered.notify_all();
        }
    }

    /// Waits for the input's earlier chunks. Each is in the hands of a thread that is not waiting for a later one.
    pub(crate) fn history_before(&self, input: usize, index: u64) -> History {
        let mut book = lock(&self.book);
        book.waiting += 1;
        let is_early = |book: &mut Book| book.accounts[input].chunks < index && !book.abandoned;
        book = self.entered.wait_while(book, is_early).unwrap_or_else(PoisonError::into_inner);
        book.waiting -= 1;
        book.accounts[input].history.clone()
    }

    pub(crate) fn abandon(&self) {
        lock(&self.book).abandoned = true;
        self.entered.notify_all();
    }

    pub(crate) fn close(&self) -> Tally {
        let mut book = lock(&self.book);
        while let Some(((input, _), findings)) = book.early.pop_first() {
            book.add(input, self.inputs[input].name(), findings);
        }
        book.tally.clone()
    }
}

impl Book {
    fn add(&mut self, input: usize, name: &str, Findings { mut tally, line_ends, history }: Findings) {
        let account = &mut self.accounts[input];
        if account.unreadable {
            tally.problems.remove(&Problem::Unreadable);
        }
        account.unreadable |= tally.problems.contains_key(&Problem::Unreadable);
        for (problem, Sighting { first: example, .. }) in &mut tally.problems {
            example.file = name.into();
            example.line += if example.line > 0 { account.lines } else { 0 };
            // One line can hold many records, and the first of them stays the example.
            let known = self.tally.problems.get(problem).map(|sighting| &sighting.first);
            if let Some(known) = known.filter(|known| known.line == example.line && known.file == name) {
                example.clone_from(known);
            }
        }
        (account.chunks, account.lines) = (account.chunks + 1, account.lines + line_ends);
        if let Some(history) = history {
            account.history = history;
        }
        add_up(&mut self.tally, tally);
    }
}
