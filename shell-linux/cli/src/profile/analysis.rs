//! All that a report derives from a job's profile.

use serde::Serialize;

use super::blame::{self, Instants};
use super::findings::{Evidence, Finding};
use super::overview::Overview;
use super::ranks::JobProfile;
use super::sites::Sites;

pub(super) struct Analysis {
    pub profile: JobProfile,
    pub overview: Option<Overview>,
    pub findings: Vec<Finding>,
    pub sites: Sites,
    pub instants: Option<Instants>,
}

impl Analysis {
    pub fn of(mut profile: JobProfile) -> Self {
        let (mut sites, instants) = (Sites::of(&profile), Instants::of(&profile));
        let verdicts = blame::assign(&profile, &mut sites, instants.as_ref());
        let overview = Overview::of(&profile);
        let findings = overview.as_ref().map(|overview| {
            Evidence { profile: &profile, overview, sites: &sites, verdicts: &verdicts }.findings()
        });
        // They would be no use in the JSON.
        profile.ranks.iter_mut().for_each(|rank| rank.samples = None);
        Self { profile, overview, findings: findings.unwrap_or_default(), sites, instants }
    }

    pub fn json(&self) -> impl Serialize {
        #[derive(Serialize)]
        struct Json<'a, Ranks, Sites> {
            overview: &'a Option<Overview>,
            findings: &'a [Finding],
            sites: Sites,
            ranks: Ranks,
        }
        let mut sites = Vec::from_iter(&self.sites.rows);
        sites.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        Json {
            overview: &self.overview,
            findings: &self.findings,
            sites,
            ranks: &self.profile.ranks,
        }
    }
}
