//! Symbolic values: the inputs, and what the operation makes of them.

use std::collections::HashMap;
use std::fmt::{self, Formatter};

/// The operands of a term that a report shows.
const SHOWN_OPERANDS: u64 = 12;

/// A rank's input, or one of its input blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Source {
    pub rank: u32,
    pub block: Option<u32>,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "x{}", self.rank)?;
        self.block.map_or(Ok(()), |block| write!(f, "#{block}"))
    }
}

/// An expression. Equal expressions are equal terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Term {
    Input(Source),
    /// An index into [`Terms`].
    Op(u32),
}

#[derive(Default)]
pub(super) struct Terms {
    /// The two operands of each operation, and the number of inputs under it.
    ops: Vec<(Term, Term, u64)>,
    known: HashMap<(Term, Term), u32>,
}

impl Terms {
    pub fn op(&mut self, left: Term, right: Term) -> Term {
        let count = self.count(left).saturating_add(self.count(right));
        Term::Op(*self.known.entry((left, right)).or_insert_with(|| {
            self.ops.push((left, right, count));
            self.ops.len() as u32 - 1
        }))
    }

    /// How many inputs a term combines, counting repeats.
    pub fn count(&self, term: Term) -> u64 {
        match term {
            Term::Input(_) => 1,
            Term::Op(index) => self.ops[index as usize].2,
        }
    }

    /// The inputs of a term, from left to right.
    pub fn inputs(&self, term: Term) -> impl Iterator<Item = Source> {
        let mut stack = vec![term];
        std::iter::from_fn(move || {
            loop {
                match stack.pop()? {
                    Term::Input(source) => return Some(source),
                    Term::Op(index) => {
                        let (left, right, _) = self.ops[index as usize];
                        stack.extend([right, left]);
                    }
                }
            }
        })
    }

    /// The term with its brackets if it is short, and otherwise its first inputs.
    pub fn show(&self, term: Term) -> String {
        match (term, self.count(term)) {
            (Term::Input(source), _) => source.to_string(),
            (Term::Op(index), ..=SHOWN_OPERANDS) => {
                let (left, right, _) = self.ops[index as usize];
                format!("({} op {})", self.show(left), self.show(right))
            }
            (_, count) => {
                let first = self.inputs(term).take(SHOWN_OPERANDS as usize);
                let first: String = first.map(|source| format!("{source} op ")).collect();
                format!("{first}... ({count} operands)")
            }
        }
    }
}
