//! The cost of a call by its size and phase, on logarithmic axes.

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use rondo::counters::Count;
use rondo::profile::stored::Phases;

use super::html::{COLOURS, Page};
use super::knees::Knee;
use super::ranks::{Measure, Split};
use crate::Result;
use crate::counting::with_unit;

const SIZE: (u32, u32) = (560, 380);
const FONT: &str = "sans-serif";
/// The height of the title, in pixels.
const TITLE: i32 = 30;
/// The knees' names stand above the plot, where no curve can cross them. These are the height of
/// the longest, the width of each, and the height of the lines that join them to their knees.
const NAME_HEIGHT: i32 = 104;
const NAME_WIDTH: i32 = 13;
const LEADER: i32 = 12;

/// What the points of a plot mean.
pub(super) const MARKS: &str = "A hollow point is an estimate, and a triangle is a lower bound. \
                                A phase that cost nothing has no point.";

/// Adds a plot of `points`, which are in the order of their sizes. A logarithmic axis has no zero,
/// so a line breaks where its phase cost nothing. No line joins lower bounds, because it would look
/// like a cost that has stopped growing.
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
    let band = if knees.is_empty() { 0 } else { NAME_HEIGHT + LEADER };
    let area =
        SVGBackend::with_string(&mut svg, (SIZE.0, SIZE.1 + band as u32)).into_drawing_area();
    let title = TextStyle::from((FONT, 19)).pos(Pos::new(HPos::Center, VPos::Top));
    let middle = SIZE.0 as i32 / 2;
    area.draw_text(&format!("{call}: {} per call", measure.name()), &title, (middle, 8))?;
    let mut chart = ChartBuilder::on(&area)
        .margin(8)
        .margin_top(TITLE + band)
        .margin_right(24)
        .x_label_area_size(40)
        .y_label_area_size(72)
        .build_cartesian_2d(sizes.log_scale().base(2.0), (0.8..top).log_scale())?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .bold_line_style(BLACK.mix(0.08))
        .label_style((FONT, 14))
        .x_desc("size")
        .x_labels(8)
        .x_label_formatter(&|bytes| with_unit(bytes.round() as u64))
        .y_label_formatter(&|value| measure.number(value.round() as u64))
        .draw()?;
    let label = (FONT, 13).into_font().transform(FontTransform::Rotate270).color(&BLACK.mix(0.75));
    let label = label.pos(Pos::new(HPos::Left, VPos::Center));
    let places: Vec<_> =
        knees.iter().map(|knee| chart.backend_coord(&(knee.bytes as f64, top)).0).collect();
    let names = spread(&places, SIZE.0 as i32 - NAME_WIDTH);
    for ((knee, x), name) in knees.iter().zip(places).zip(names) {
        let at = knee.bytes as f64;
        chart.draw_series(DashedLineSeries::new(
            [(at, 0.8), (at, top)],
            3,
            3,
            BLACK.mix(0.4).into(),
        ))?;
        let foot = TITLE + NAME_HEIGHT;
        area.draw(&PathElement::new([(x, foot + LEADER), (name, foot + 2)], BLACK.mix(0.4)))?;
        area.draw_text(knee.setting, &label, (name, foot))?;
    }
    for (phase, [red, green, blue]) in COLOURS.into_iter().take(Phases::NAMES.len()).enumerate() {
        let colour = RGBColor(red, green, blue);
        let place = |(bytes, split): &(u64, Split)| Some((*bytes as f64, height(split[phase])?));
        let is_bound = |(_, split): &(u64, Split)| matches!(split[phase], Count::AtLeast(_));
        for run in points.split(|point| place(point).is_none() || is_bound(point)) {
            let places = run.iter().filter_map(place);
            chart.draw_series(LineSeries::new(places.clone(), colour.stroke_width(2)))?;
            chart.draw_series(places.map(|at| Circle::new(at, 3, colour.filled())))?;
        }
        let estimates = points.iter().filter(|(_, split)| matches!(split[phase], Count::Scaled(_)));
        let bounds = points.iter().filter(|point| is_bound(point));
        chart.draw_series(
            estimates.filter_map(place).map(|at| Circle::new(at, 2, WHITE.filled())),
        )?;
        chart.draw_series(bounds.filter_map(place).map(|at| TriangleMarker::new(at, 4, colour)))?;
    }
    area.present()?;
    drop((chart, area));
    // The library escapes its texts.
    page.markup(format_args!("{svg}"));
    Ok(())
}

/// Moves ascending `places` apart until a name fits at each, and none is beyond `last`.
fn spread(places: &[i32], last: i32) -> Vec<i32> {
    let (mut spread, mut least, mut most) = (places.to_vec(), i32::MIN, last);
    for place in &mut spread {
        *place = least.max(*place);
        least = *place + NAME_WIDTH;
    }
    for place in spread.iter_mut().rev() {
        *place = most.min(*place);
        most = *place - NAME_WIDTH;
    }
    spread
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_move_only_as_far_as_they_must_to_stay_apart_and_in_the_picture() {
        assert_eq!(spread(&[100, 100, 105, 200], 500), [100, 113, 126, 200]);
        assert_eq!(spread(&[100, 495, 498, 499], 500), [100, 474, 487, 500]);
    }
}
