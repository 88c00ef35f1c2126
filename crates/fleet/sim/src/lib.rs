//! Runs thousands of nodes on a seeded virtual network. For tests only.
