//! Types as they lie in a file whose data representation is not the memory's (MPI 4.1, 14.5.1).

use std::collections::HashMap;
use std::ops::Add;

use rondo_core::datatype::{Datatype, MAX_DEPTH, Primitive, TypeError};

use super::{Type, heap, total};
use crate::frame::*;

/// Some data, measured in three ways.
#[derive(Clone, Copy, Default)]
pub(crate) struct Amount {
    /// Its predefined items.
    pub items: u64,
    /// Its bytes in the file.
    pub stored: u64,
    /// Its packed bytes in memory.
    pub native: u64,
}

impl Amount {
    pub(crate) fn times(self, count: u64) -> Result<Self> {
        let [items, stored, native] =
            [self.items, self.stored, self.native].map(|it| total(count, it));
        Ok(Self { items: items?, stored: stored?, native: native? })
    }
}

impl Add for Amount {
    type Output = Self;

    fn add(self, more: Self) -> Self {
        let stored = self.stored.saturating_add(more.stored);
        Self { items: self.items + more.items, stored, native: self.native + more.native }
    }
}

/// Answers questions about types, given the bytes that each predefined one takes in the file. A type
/// may occur in another any number of times, so the answers are remembered.
pub(crate) struct Stored<F> {
    size_of: F,
    layouts: HashMap<*const Type, Datatype>,
    amounts: HashMap<*const Type, Amount>,
    depth: u16,
}

impl<F: Fn(&Named<Type>) -> Result<u64>> Stored<F> {
    pub(crate) fn new(size_of: F) -> Self {
        Self { size_of, layouts: HashMap::new(), amounts: HashMap::new(), depth: 0 }
    }

    fn deeper<R>(&mut self, work: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        self.depth += 1;
        let result =
            if self.depth > MAX_DEPTH { Err(TypeError::TooDeep.into()) } else { work(self) };
        self.depth -= 1;
        result
    }

    /// Displacements that count elements follow the new sizes, and those that count bytes stay.
    pub(crate) fn layout(&mut self, datatype: &Named<Type>) -> Result<Datatype> {
        if let Some(known) = self.layouts.get(&(&**datatype as _)) {
            return Ok(known.clone());
        }
        let layout = if !datatype.contents.types.is_empty() {
            self.deeper(|this| datatype.contents.layout(|old| this.layout(old)))?
        } else if datatype.layout.size() == 0 {
            datatype.layout.clone()
        } else {
            Datatype::of(Primitive::Byte).contiguous(heap(), (self.size_of)(datatype)?)?
        };
        self.layouts.insert(&**datatype, layout.clone());
        Ok(layout)
    }

    /// The data of one element.
    pub(crate) fn amount(&mut self, datatype: &Named<Type>) -> Result<Amount> {
        if let Some(known) = self.amounts.get(&(&**datatype as _)) {
            return Ok(*known);
        }
        let (native, mut amount) = (datatype.layout.size(), Amount::default());
        if datatype.contents.types.is_empty() && native != 0 {
            amount = Amount { items: 1, stored: (self.size_of)(datatype)?, native };
        }
        for (count, old) in datatype.contents.signature(native) {
            amount = amount + self.deeper(|this| this.amount(old))?.times(count)?;
        }
        self.amounts.insert(&**datatype, amount);
        Ok(amount)
    }

    /// The longest start of `count` elements that has at most `items` items and `stored` bytes.
    pub(crate) fn start(
        &mut self,
        (count, datatype): (u64, &Named<Type>),
        (items, stored): (u64, u64),
    ) -> Result<Amount> {
        let (mut sum, mut parts) = (Amount::default(), vec![(count, datatype)].into_iter());
        while let Some((count, part)) = parts.next() {
            let one = self.amount(part)?;
            let rooms = [(items - sum.items, one.items), (stored - sum.stored, one.stored)];
            let whole = rooms.iter().filter_map(|(room, each)| room.checked_div(*each));
            let whole = whole.fold(count, u64::min);
            sum = sum + one.times(whole)?;
            if whole < count {
                parts = part.contents.signature(one.native).into_iter();
            }
        }
        Ok(sum)
    }
}
