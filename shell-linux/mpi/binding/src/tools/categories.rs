//! Categories (MPI 4.1, 15.3.9). Each section of the settings is one, inside `settings`.

use std::ffi::CStr;
use std::sync::LazyLock;

use rondo::profile::tally::Sum;
use rondo_core::settings::Settings;

use super::catalog::{EVENT_TYPES, Measure, VARIABLES};
use super::*;

const NOUN: &str = "category";

/// What a category can contain.
#[derive(Clone, Copy)]
pub enum Member {
    Control,
    Performance,
    Event,
    Category,
}

pub const CONTROL: Member = Member::Control;
pub const PERFORMANCE: Member = Member::Performance;
pub const EVENT: Member = Member::Event;
pub const CATEGORY: Member = Member::Category;

struct Category {
    name: &'static str,
    description: &'static str,
    /// The indices of each kind of [`Member`].
    members: [Vec<i32>; 4],
}

impl Category {
    fn new(name: &'static str, description: &'static str) -> Self {
        Self { name, description, members: Default::default() }
    }

    fn with(mut self, kind: Member, indices: impl Iterator<Item = usize>) -> Self {
        self.members[kind as usize].extend(indices.map(|index| index as i32));
        self
    }

    fn count(&self, kind: Member) -> i32 {
        self.members[kind as usize].len() as i32
    }
}

static CATEGORIES: LazyLock<Vec<Category>> = LazyLock::new(|| {
    let root = Category::new("settings", "Every size and choice at which behaviour changes.");
    let (mut all, mut first) = (vec![root.with(CATEGORY, 1..=Settings::TABLE.len())], 0);
    for ((name, rows), about) in Settings::TABLE.iter().zip(Settings::ABOUT) {
        all.push(Category::new(name, about).with(CONTROL, first..first + rows.len()));
        first += rows.len();
    }
    let variables = |is_member: fn(Measure) -> bool| {
        (0..VARIABLES.len()).filter(move |&index| is_member(VARIABLES[index].measure))
    };
    let is_of_messages = |it| matches!(it, Measure::Sum(Sum::Messages(_) | Sum::Bytes(_)));
    all.extend([
        Category::new("queues", "The receives and the messages that wait for each other.")
            .with(PERFORMANCE, variables(|it| !matches!(it, Measure::Sum(_)))),
        Category::new("messages", "The ways in which messages travel.")
            .with(PERFORMANCE, variables(is_of_messages))
            .with(EVENT, 0..EVENT_TYPES.len()),
        Category::new("phases", "Where the time in MPI calls goes.")
            .with(PERFORMANCE, variables(Measure::is_time)),
    ]);
    all
});

pub fn t_category_get_num(count: Out<i32>) -> Result {
    counted(CATEGORIES.len(), count)
}

pub fn t_category_get_index(name: &CStr, index: Out<i32>) -> Result {
    let position = CATEGORIES.iter().position(|it| it.name.as_bytes() == name.to_bytes());
    found(position, (NOUN, name), index)
}

pub fn t_category_get_info(
    index: i32,
    name: Option<OutText>,
    name_length: Wanted<i32>,
    text: Option<OutText>,
    text_length: Wanted<i32>,
    controls: Wanted<i32>,
    variables: Wanted<i32>,
    categories: Wanted<i32>,
) -> Result {
    let category = at(&*CATEGORIES, index, NOUN)?;
    give(category.name, (name, name_length));
    give(category.description, (text, text_length));
    controls.set(category.count(CONTROL));
    variables.set(category.count(PERFORMANCE));
    categories.set(category.count(CATEGORY));
    Ok(())
}

pub fn t_category_get_num_events(index: i32, count: Out<i32>) -> Result {
    at(&*CATEGORIES, index, NOUN).map(|category| count.set(category.count(EVENT)))
}

pub fn get_members(kind: Member, index: i32, room: u64, indices: Slots<i32>) -> Result {
    let members = &at(&*CATEGORIES, index, NOUN)?.members[kind as usize];
    indices.fill(members.iter().copied().take(room as usize))
}

/// The categories never change.
pub fn t_category_changed(update: Out<i32>) -> Result {
    counted(0, update)
}
