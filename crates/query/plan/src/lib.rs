//! Turns SQL text into the engine's plan, cut in two.
