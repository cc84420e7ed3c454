"""The manual agrees with the code, and each of its checks finds its fault."""

import pytest

from docs import check, generate


def test_the_manual_has_no_faults():
    assert check.faults() == []


@pytest.mark.parametrize(
    ("find", "right", "wrong"),
    [
        (check.broken_links, "[a](page.md)", "[a](gone.md)"),
        (check.broken_links, "[a](page.md#bcas-feed)", "[a](page.md#bca-s-feed)"),
        (check.broken_links, "| a |\n|---|\n| [a](#bcas-feed) |", "| a |\n|---|\n| ![a](gone.png) |"),
        (check.missing_paths, "`cashier/core/money.py`", "`cashier/money.py`"),
        (check.unmarked_commands, "```sh\n# Untried: it needs a host\nls\n```", "```sh\nls\n```"),
        (check.unmarked_commands, "<!-- tested: demo -->\n```sh\nls\n```", "    ls"),
        (
            check.unmarked_commands,
            "<!-- tested: tests/docs/test_check.py::test_the_manual_has_no_faults -->\n```sh\nls\n```",
            "<!-- tested: tests/docs/test_check.py::test_that_is_gone -->\n```sh\nls\n```",
        ),
        (check.unknown_commands, "`kasir worker money`", "`kasir bank remove`"),
        (check.unknown_commands, "`kasir pause --payouts`", "```sh\nkasir pause --everything\n```"),
        (check.stale_tables, None, "<!-- generated: alarms -->\n| old |\n<!-- end generated -->"),
    ],
)
def test_a_check_passes_the_right_text_and_finds_the_wrong_one(tmp_path, find, right, wrong):
    def faults(folder, text):
        page = tmp_path / folder / "page.md"
        page.parent.mkdir()
        page.write_text(f"# BCA's `feed`\n\n{text}\n")
        return list(find(page))

    assert faults("right", right or generate.refreshed(wrong)) == []
    assert len(faults("wrong", wrong)) == 1


def test_a_guide_cannot_name_a_missing_label_or_link_outside_the_guides(tmp_path, monkeypatch):
    monkeypatch.setattr(check, "GUIDES", tmp_path)
    page = tmp_path / "id/page.md"
    page.parent.mkdir()
    page.write_text("**Jeda**, **Pause**, [a](morning.md), [b](../../reference/bank.md)")
    assert [fault.partition(":")[0] for fault in check.guide_faults(page)] == ["**Pause**", "../../reference/bank.md"]
