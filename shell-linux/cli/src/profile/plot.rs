//! The cost of a call by its size and phase, on logarithmic axes.

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use rondo::counters::Count;
use rondo::profile::stored::Phases;
use rondo_core::settings::ShowBytes;

use super::html::{COLOURS, Page};
use super::knees::Knee;
use super::ranks::{Measure, Split};
use crate::Result;

const SIZE: (u32, u32) = (560, 380);
const FONT: &str = "sans-serif";

/// Adds a plot of `points`, which are in the order of their sizes. A logarithmic axis has no zero,
/// so a line breaks where its phase cost nothing. A hollow point is an estimate or a lower bound.
pub(super) fn by_size(
    page: &mut Page,
    call: &str,
    measure: Measure,
    points: &[(u64, Split)],
    knees: &[Knee],
) -> Result<()> {
    let (Some((smallest, _)), Some((largest, _))) = (points.first(), points.last()) else {
        return Ok(());
    };
    let height = |count: Count| count.value().filter(|value| *value > 0).map(|value| value as f64);
    let highest =
        points.iter().flat_map(|(_, split)| split.map(height)).flatten().fold(10.0, f64::max);
    let (sizes, top) = (*smallest as f64 / 1.3..*largest as f64 * 1.3, highest * 2.0);

    let mut svg = String::new();
    let area = SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
    let mut chart = ChartBuilder::on(&area)
        .caption(format!("{call}: {} per call", measure.name()), (FONT, 19))
        .margin(8)
        .x_label_area_size(40)
        .y_label_area_size(72)
        .build_cartesian_2d(sizes.log_scale().base(2.0), (0.8..top).log_scale())?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .bold_line_style(BLACK.mix(0.08))
        .label_style((FONT, 14))
        .x_desc("bytes")
        .x_label_formatter(&|bytes| ShowBytes(bytes.round() as u64).to_string())
        .y_label_formatter(&|value| measure.number(value.round() as u64))
        .draw()?;
    let label = (FONT, 13).into_font().transform(FontTransform::Rotate270).color(&BLACK.mix(0.75));
    let mut free_from = i32::MIN;
    for knee in knees {
        let at = knee.bytes as f64;
        chart.draw_series(DashedLineSeries::new(
            [(at, 0.8), (at, top)],
            3,
            3,
            BLACK.mix(0.4).into(),
        ))?;
        // A label moves aside for the one before it.
        let (x, y) = chart.backend_coord(&(at, 1.0));
        let x = (x + 1).max(free_from);
        area.draw_text(knee.setting, &label.pos(Pos::new(HPos::Left, VPos::Top)), (x + 1, y))?;
        free_from = x + 11;
    }
    for (phase, [red, green, blue]) in COLOURS.into_iter().take(Phases::NAMES.len()).enumerate() {
        let colour = RGBColor(red, green, blue);
        for run in
            points.split(|(_, split)| height(split[phase]).is_none()).filter(|run| !run.is_empty())
        {
            let place = |(bytes, split): &(u64, Split)| {
                (*bytes as f64, height(split[phase]).unwrap_or(1.0))
            };
            chart.draw_series(LineSeries::new(run.iter().map(place), colour.stroke_width(2)))?;
            chart.draw_series(
                run.iter().map(|point| Circle::new(place(point), 3, colour.filled())),
            )?;
            let inexact = run.iter().filter(|(_, split)| !matches!(split[phase], Count::Exact(_)));
            chart.draw_series(inexact.map(|point| Circle::new(place(point), 2, WHITE.filled())))?;
        }
    }
    area.present()?;
    drop((chart, area));
    // The library escapes its texts.
    page.markup(format_args!("{svg}"));
    Ok(())
}
