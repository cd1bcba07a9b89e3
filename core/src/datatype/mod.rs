//! Datatypes and the walker that packs them.
