import json

from fedmosaic.cli.terminal import percent, printable, table

# Sets the window's title, clears the screen with an 8-bit code, and reverses the text that follows.
HOSTILE = "\x1b]0;title\x07\x9b2J\u202e"


def is_plain(text):
    return text.replace("\n", "").isprintable()


def test_ordinary_names_are_unchanged():
    assert printable("C&C Überlauf 攻击 a\\b") == "C&C Überlauf 攻击 a\\b"


def test_a_name_cannot_start_a_line():
    assert table(("a\nb", 1), ("c", 200)) == ["a\\nb    1", "c     200"]


def test_names_from_files_cannot_steer_the_terminal(run, refused, sites, tmp_path):
    site, out = tmp_path / f"site{HOSTILE}.csv", tmp_path / "out"
    text = sites[0].read_text().replace("flood", f"flood{HOSTILE}").replace("proto", f"proto{HOSTILE}")
    site.write_text(text, encoding="utf-8")
    printed = [
        run("train", site, "--label", "label", "--out", out).output,
        run("evaluate", out, site).output,
        run("inspect", out).output,
        run("inspect", next((out / "summaries").iterdir())).output,
        run("drift", site, site, "--label", "label").output,
        refused("train", site, "--label", "absent", "--out", out),
        refused("inspect", out, site),
    ]
    for text in printed:
        assert is_plain(text)
        assert "\\x1b]0;title" in text
    document = run("inspect", out, "--json").stdout
    assert is_plain(document)
    assert f"flood{HOSTILE}" in json.loads(document)["classes"]


def test_a_rare_error_does_not_round_away():
    assert list(map(percent, (0, 1e-5, 0.125, 1 - 1e-5, 1))) == [
        "0%",
        "<0.01%",
        "12.50%",
        ">99.99%",
        "100%",
    ]
