//! Process grids: their shape, and which rank sits where.
