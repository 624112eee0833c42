//! What the figures share.

use plotters::coord::Shift;
use plotters::prelude::*;

pub const BLUE: RGBColor = RGBColor(47, 109, 181);
pub const ORANGE: RGBColor = RGBColor(209, 73, 31);
pub const GREEN: RGBColor = RGBColor(26, 122, 58);

pub type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

pub fn frame<'a, 'b>(
    area: &'a Area<'b>,
    caption: &str,
) -> ChartBuilder<'a, 'static, SVGBackend<'b>> {
    let mut builder = ChartBuilder::on(area);
    builder
        .caption(caption, ("sans-serif", 16))
        .margin(10)
        .x_label_area_size(34)
        .y_label_area_size(46);
    builder
}
