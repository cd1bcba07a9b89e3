//! A parameter: its declaration in C, and what Fortran and the other ABIs need to know besides.

use super::Width;

/// A parameter, such as `const int sources[] {len=indegree PROC_NULL}`. The words in braces are:
///
/// | Word | Says |
/// |---|---|
/// | `in`, `inout` | the [`Intent`] of a pointer that is not `const`, which is otherwise `out` |
/// | `async` | the call may use it after it has returned. `forms` and `collective` imply this |
/// | `len=NAME` | the parameter or the constant that gives an array's or a string's length |
/// | `c_only` | Fortran has no such parameter |
/// | a [`Meaning`], in lower case | what an `int` or a `void *` stands for |
/// | `PROC_NULL`, `ORDER_*` | constants that an integer may hold, whose values depend on the ABI |
#[derive(Clone, Debug)]
pub struct Parameter {
    /// `sources`
    pub name: &'static str,
    /// Whether `const` comes first.
    pub constant: bool,
    /// `int`, or `int|MPI_Count`
    base: &'static str,
    /// The stars before the name.
    pub stars: usize,
    /// `[]`
    pub brackets: &'static str,
    /// Whether the call reads it, writes it, or both.
    pub intent: Intent,
    /// Whether it is in use after the call has returned.
    pub asynchronous: bool,
    /// `indegree`. An array without one has a length that depends on the call's objects.
    pub length: Option<&'static str>,
    /// Whether only C has it.
    pub c_only: bool,
    /// What it stands for.
    pub meaning: Meaning,
    /// The constants that it may hold, without `MPI_`.
    pub constants: Vec<&'static str>,
}

/// What a call does with an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    /// Reads it.
    In,
    /// Writes it.
    Out,
    /// Both.
    InOut,
}

/// What a parameter stands for, where its C type does not say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// No more than its type says. A `void *` is a buffer of any type, or `MPI_IN_PLACE` and its like.
    Plain,
    /// True or false.
    Logical,
    /// A position in an array, which Fortran counts from 1, or `MPI_UNDEFINED`.
    Index,
    /// A result that is `MPI_UNDEFINED` if it does not fit its type.
    Count,
    /// An error code or class.
    Code,
    /// The key of an attribute.
    Keyval,
    /// The language that an attribute is read or written in.
    Language,
    /// The sum of some of the parameter's constants.
    Flags,
    /// An array of weights, `MPI_UNWEIGHTED` or `MPI_WEIGHTS_EMPTY`.
    Weights,
    /// A status as Fortran's array of integers.
    Status,
    /// A `void *` through which the call stores an address.
    Address,
    /// The value of an attribute, or with the intent `out` the place for one.
    Attribute,
    /// A pointer that the library only keeps, or hands back.
    Opaque,
}

impl Meaning {
    fn parse(word: &str) -> Option<Self> {
        Some(match word {
            "logical" => Self::Logical,
            "index" => Self::Index,
            "count" => Self::Count,
            "code" => Self::Code,
            "keyval" => Self::Keyval,
            "language" => Self::Language,
            "flags" => Self::Flags,
            "weights" => Self::Weights,
            "status" => Self::Status,
            "address" => Self::Address,
            "attribute" => Self::Attribute,
            "opaque" => Self::Opaque,
            _ => return None,
        })
    }
}

impl Parameter {
    pub(super) fn parse(text: &'static str) -> Option<Self> {
        let (text, words) = text.split_once(" {").unwrap_or((text, "}"));
        let (base, declarator) = text.trim_start_matches("const ").split_once(' ')?;
        let bare = declarator.trim_start_matches('*');
        let (name, brackets) = bare.split_at(bare.find('[').unwrap_or(bare.len()));
        let mut parameter = Self {
            name,
            constant: text.starts_with("const "),
            base,
            stars: declarator.len() - bare.len(),
            brackets,
            intent: Intent::In,
            asynchronous: false,
            length: None,
            c_only: false,
            meaning: Meaning::Plain,
            constants: Vec::new(),
        };
        if parameter.is_pointer() && !parameter.constant && !parameter.is_callback() {
            parameter.intent = Intent::Out;
        }
        for word in words.strip_suffix('}')?.split_whitespace() {
            parameter.take_word(word)?;
        }
        if parameter.meaning == Meaning::Opaque {
            parameter.intent = Intent::In;
        }
        Some(parameter)
    }

    fn take_word(&mut self, word: &'static str) -> Option<()> {
        match word {
            "in" => self.intent = Intent::In,
            "inout" => self.intent = Intent::InOut,
            "async" => self.asynchronous = true,
            "c_only" => self.c_only = true,
            _ if word.starts_with("len=") => self.length = word.strip_prefix("len="),
            _ if word.starts_with(char::is_uppercase) => self.constants.extend(constants(word)?),
            _ => self.meaning = Meaning::parse(word)?,
        }
        Some(())
    }

    /// The type, without `const`, stars or brackets.
    pub fn base(&self, width: Width) -> &'static str {
        match (self.base.split_once('|'), width) {
            (Some((narrow, _)), Width::Narrow) => narrow,
            (Some((_, wide)), Width::Wide) => wide,
            (None, _) => self.base,
        }
    }

    /// Whether it has another type in the large-count twin.
    pub fn has_two_widths(&self) -> bool {
        self.base.contains('|')
    }

    /// How many pointers lead to its value. An array counts as one.
    pub fn depth(&self) -> usize {
        self.stars + usize::from(!self.brackets.is_empty())
    }

    /// Whether it is a pointer or an array.
    pub fn is_pointer(&self) -> bool {
        self.depth() > 0
    }

    /// Whether it is a buffer of any type, which the standard calls a choice argument.
    pub fn is_choice(&self) -> bool {
        self.base == "void" && self.meaning == Meaning::Plain
    }

    /// Whether it is a function of the program's.
    pub fn is_callback(&self) -> bool {
        self.base.contains("_function")
    }
}

/// The constants that `pattern` names, unless there are none.
fn constants(pattern: &str) -> Option<Vec<&'static str>> {
    let values = crate::Abi::Mpich.values();
    let all = (values.integers.iter().chain(values.private))
        .flat_map(|(_, group)| *group)
        .map(|&(name, _)| name);
    let matches = |name: &&str| match pattern.strip_suffix('*') {
        Some(prefix) => name.starts_with(prefix),
        None => *name == pattern,
    };
    Some(all.filter(matches).collect()).filter(|names: &Vec<_>| !names.is_empty())
}
