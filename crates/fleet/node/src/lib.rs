//! One whole member of a fleet, without I/O.
