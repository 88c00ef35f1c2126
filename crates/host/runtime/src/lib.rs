//! Drives the engine and a node with real threads, clock, disk and network.
