//! Each cost of Trellis beside its baseline, from one run.
//!
//! `cargo bench --bench ratios -- [--scale 0.1] [ROW...]`. It reads `/proc`, so it needs Linux.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../../tests/harness/mod.rs"]
mod harness;
#[path = "../../tests/server/support/mod.rs"]
mod support;

mod check;
mod cpu;
mod echo;
mod excluded;
mod fleet;
mod latency;
mod load;
mod measure;
mod requests;
mod scale;
mod shoot;
mod sizes;
mod table;
mod tenants;

use std::{path::PathBuf, time::Instant};

use clap::{Parser, ValueEnum};

use self::table::Table;

/// The echo server's, so that it differs from Trellis only in its work.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Row {
    /// Server CPU to validate an AWS Shoot
    Validate,
    /// Server CPU to default it
    Default,
    /// Server CPU to validate it with a rule or a default of your own
    Configured,
    /// Server CPU to validate an update of it as installed by default, with a CloudProfile and five rules
    Installed,
    /// A tenant of a namespace and eight objects: as a Project, a declared parent and a plain Namespace
    Tenant,
    /// Backfill, memory and rotation with 10,000 Namespaces of five objects each
    Fleet,
    /// Memory beside 10,000 objects that the selectors of parents exclude
    Excluded,
    /// Ten times the usual number of definitions, objects and homes
    Sizes,
    /// The guards' CPU on an object with 10,000 annotations
    Guards,
    /// Creating a Project, with 1 and 50 clients
    Project,
    /// Creating a Shoot with SNI
    Shoot,
    /// A dry-run Shoot, beside a ValidatingAdmissionPolicy
    DryRun,
    /// Creating 2,500 Projects without a pause
    Sustained,
    /// What two webhook calls alone add to a Project, and to a dry run
    Floor,
    /// API requests for a create and for a restart
    Requests,
    /// `trellis check` on 10,000 Shoots
    Check,
    /// Peak memory with 100 Projects
    Memory,
    /// Memory and time with 10,000 Projects and 1,000 Shoots
    Large,
    /// Memory with 200 MB of unrelated objects
    Unrelated,
    /// Repair during a backfill
    Repair,
}

#[derive(Parser)]
struct Plan {
    /// The rows to run [default: all]
    rows: Vec<Row>,
    /// Multiplies every count. The goals are meant for 1
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// `cargo bench` passes it and `cargo test` does not.
    #[arg(long, hide = true)]
    bench: bool,
    /// Be the echo server, with the certificate in this folder.
    #[arg(long, hide = true)]
    echo: Option<PathBuf>,
}

impl Plan {
    fn wants(&self, row: Row) -> bool {
        self.rows.is_empty() || self.rows.contains(&row)
    }

    /// For a row whose single steps are slow.
    fn quartered(&self) -> Self {
        Self { rows: Vec::new(), scale: self.scale / 4.0, bench: true, echo: None }
    }

    fn scaled(&self, count: usize) -> usize {
        ((count as f64 * self.scale).ceil() as usize).max(1)
    }
}

/// Rows that share their set-up.
type Group = (&'static [Row], fn(&Plan, &mut Table));

const GROUPS: [Group; 11] = [
    (&[Row::Validate, Row::Default, Row::Configured], cpu::run),
    (&[Row::Installed], cpu::run_installed),
    (&[Row::Check], check::run),
    (&[Row::Tenant, Row::Guards], tenants::run),
    (&[Row::Sizes], sizes::run),
    (&[Row::Fleet], fleet::run),
    (&[Row::Excluded], excluded::run),
    (&[Row::Project, Row::Shoot, Row::DryRun, Row::Sustained, Row::Floor], latency::run),
    (&[Row::Requests], requests::run),
    (&[Row::Memory], scale::run_small),
    (&[Row::Large, Row::Unrelated, Row::Repair], scale::run_large),
];

fn main() {
    if !std::env::args().any(|argument| argument == "--bench" || argument == "--echo") {
        return;
    }
    let plan = Plan::parse();
    if let Some(directory) = &plan.echo {
        return echo::serve(directory);
    }
    let (mut table, start) = (Table::default(), Instant::now());
    for (rows, run) in GROUPS {
        let wanted: Vec<_> = rows.iter().filter(|row| plan.wants(**row)).collect();
        if !wanted.is_empty() {
            eprintln!("[{:4.0?}] {wanted:?}", start.elapsed());
            run(&plan, &mut table);
        }
    }
    let profile = if cfg!(debug_assertions) { "debug" } else { "release" };
    let cores = std::thread::available_parallelism().unwrap();
    println!("\n{table}\nScale {}, {profile} build, {cores} cores, {:.0?}.", plan.scale, start.elapsed());
}
