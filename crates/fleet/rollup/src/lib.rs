//! Masters, rosters and coverage: merges partials up a job's tree.
