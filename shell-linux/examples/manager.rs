//! A manager hands out tasks to whichever worker is free, and both sides send plain serde values.
//!
//! Rank 0 is the manager, so it needs at least two ranks: `rondo run -n 4 manager`.

use std::collections::BTreeMap;
use std::error::Error;

use rondo::{ANY_SOURCE, Comm, Tag, Values};
use serde::{Deserialize, Serialize};

const MANAGER: u32 = 0;
const TAG: Tag = Tag(0);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Task {
    CountWords(String),
    Divisors { of: u32 },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Answer {
    Words(BTreeMap<String, usize>),
    Divisors(Vec<u32>),
    Refused(String),
}

fn solve(task: &Task) -> Answer {
    match task {
        Task::CountWords(text) => {
            let mut counts = BTreeMap::new();
            text.split_whitespace().for_each(|word| *counts.entry(word.into()).or_default() += 1);
            Answer::Words(counts)
        }
        Task::Divisors { of: 0 } => Answer::Refused("every number divides 0".into()),
        Task::Divisors { of } => Answer::Divisors((1..=*of).filter(|it| of % it == 0).collect()),
    }
}

fn tasks() -> Vec<Task> {
    let texts = ["to be or not to be", "a rose is a rose"].map(|it| Task::CountWords(it.into()));
    [0, 28, 97, 1001, 65_537].map(|of| Task::Divisors { of }).into_iter().chain(texts).collect()
}

/// Each message of a worker asks for a task, and has the answer to its last one. `None` dismisses it.
fn manage(comm: &Comm, mut tasks: Vec<Task>) -> Result<BTreeMap<Task, Answer>, Box<dyn Error>> {
    let (mut workers, mut answers) = (comm.size() - 1, BTreeMap::new());
    if workers == 0 {
        return Err("the manager has no workers: start at least two ranks".into());
    }
    while workers > 0 {
        let (solved, status) = comm.recv_value::<Option<(Task, Answer)>>(ANY_SOURCE, TAG)?;
        answers.extend(solved);
        let next = tasks.pop();
        workers -= u32::from(next.is_none());
        comm.send_value(&next, status.source, TAG)?;
    }
    Ok(answers)
}

fn work(comm: &Comm) -> Result<(), Box<dyn Error>> {
    comm.send_value(&None::<(Task, Answer)>, MANAGER, TAG)?;
    while let (Some(task), _) = comm.recv_value(MANAGER, TAG)? {
        comm.send_value(&Some((&task, solve(&task))), MANAGER, TAG)?;
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let world = rondo::init()?;
    if world.rank() != MANAGER {
        return work(&world);
    }
    for (task, answer) in manage(&world, tasks())? {
        println!("{task:?}: {answer:?}");
    }
    Ok(())
}

#[test]
fn each_task_gets_the_answer_of_a_serial_run() {
    // Nine ranks have more workers than tasks.
    for ranks in [2, 4, 9] {
        rondo::test::run(ranks, |world| {
            if world.rank() != MANAGER {
                return work(world);
            }
            let serial = tasks().into_iter().map(|task| (task.clone(), solve(&task)));
            let answers = manage(world, tasks())?;
            assert_eq!(answers, BTreeMap::from_iter(serial));
            assert_eq!(
                answers[&Task::Divisors { of: 28 }],
                Answer::Divisors(vec![1, 2, 4, 7, 14, 28])
            );
            Ok(())
        });
    }
}
