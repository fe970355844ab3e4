use jlume_formats::{Format, WriteOptions};
use jlume_model::Profile;

use crate::{read, written};

fn svg(profile: &Profile) -> String {
    String::from_utf8(written(profile, Format::Svg, &WriteOptions::default())).unwrap()
}

#[test]
fn frames_have_their_weights_and_names_stay_text() {
    let svg = svg(&read("a;step 2 30000\na b;</title><script>x 10000\na;narrow;narrower 1\n").unwrap());
    for title in ["all (40,001 samples", "a (30,001 samples", "step 2 (30,000 samples", "&lt;script&gt;x (10,000"] {
        assert!(svg.contains(title), "{title}");
    }
    assert!(!svg.contains("narrow") && !svg.contains("<script>x") && !svg.contains("_[w]"));
}

#[test]
fn colours_tell_the_kinds_of_frame() {
    let svg = svg(&read("shop.Cart.add;sys_read_[k] 1\n").unwrap());
    let colour = |name: &str| -> Vec<u32> {
        let fill = svg.split_once(&format!("<title>{name} ")).unwrap().1.split_once("fill=\"rgb(").unwrap().1;
        fill.split_once(')').unwrap().0.split(',').map(|part| part.parse().unwrap()).collect()
    };
    assert!(matches!(colour("shop.Cart.add")[..], [red, green, _] if green > red + 100));
    assert!(matches!(colour("sys_read")[..], [red, green, blue] if red > green && green > blue + 100));
}

#[test]
fn fractions_and_empty_profiles_are_drawn() {
    assert!(svg(&read("a 0.25\nb 0.75\n").unwrap()).contains("a (250 thousandths, 25.00%)"));
    assert!(svg(&Profile::default()).contains("No samples"));
}
