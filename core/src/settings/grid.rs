//! The settings that shape and place process grids.

use core::fmt::{self, Formatter};

use super::kind::{Kind, Or, Switch};
use crate::grid::Machine;

section! {
    /// The settings that shape and place process grids.
    pub struct Grid in grid {
        /// The machine that grids and the trees of collectives are shaped for, in place of the one detected.
        machine: Option<Machine> = None => Or("auto", MachineText);
        /// Makes MPI_Dims_create return the shape of the machine, which departs from the standard.
        hardware_dims: bool = false => Switch;
    }
}

struct MachineText;

impl Kind<Machine> for MachineText {
    const UNIT: &'static str = "machine";

    fn parse(&self, text: &str) -> Option<Machine> {
        text.parse().ok()
    }

    fn show(&self, value: &Machine, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{value}")
    }

    fn expected(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(Machine::SYNTAX)
    }
}
