import os
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from support import only, runs, train

from blind.analysis import tables
from blind.analysis.report import findings
from blind.analysis.report.study import studies
from blind.cli import eval as blind_eval
from blind.cli import report
from blind.experiment.collect import read_run
from blind.experiment.store import Run

NASTY = "<b>=1+1"
FALLS = {"none": (8, 9, 10), "actuator": (1, 2, 2), NASTY: (8, 10, 9)}  # of 16, by seed


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """Real runs, with falls written over their episodes so that the right finding is known."""
    root = tmp_path_factory.mktemp("report") / NASTY
    conditions = ["eval.conditions=[combined,locked_left_knee,speed_10]", "eval.fault_start_s=0.05", "eval.seconds=0.1"]
    assert train(root, "-m", "blink=none,actuator,radar", "seed=0,1,2", "task.episode.length_s=0.05", *conditions) == 0
    for blink, falls in FALLS.items():
        for seed, count in enumerate(falls):
            run = only(root, f"stage3-{'radar' if blink == NASTY else blink}-seed{seed}*")
            episodes = pd.read_csv(run / "episodes.csv")
            fell = (episodes.episode + 5 * seed) % 16 < count
            episodes = episodes.assign(
                fell=fell.astype(int), since_actuator_s=np.where(fell, 0.05, np.nan), last_actuator="left_knee"
            )
            episodes.to_csv(run / "episodes.csv", index=False)
            (run / "config.yaml").write_text(
                (run / "config.yaml").read_text().replace("blink: radar", f"blink: '{NASTY}'")
            )
    run.rename(run.with_name(NASTY))
    (root / "runs" / "=cmd()").mkdir()
    assert report.main([f"root={root}"]) == 0
    return root


def studies_of(root):
    return studies([read_run(Run(folder)) for folder in runs(root)])


def test_the_finding_and_its_tables(root):
    (study,) = studies_of(root)
    compared = findings.comparisons(study)
    sentence = findings.finding(study, compared)
    assert (
        "the actuator branch fell less often than the control, a change of -45.8 points" in sentence
        and "over 3 seeds" in sentence
    )
    assert (compared.adjusted_p >= compared.p).all() and len(compared) == 2 * 3 * 3
    table = findings.branches(study, "combined").set_index("trained on")
    assert table.loc["none", "falls (%)"].startswith("56.2 [") and table.loc["actuator", "paper: falls (%)"] == "19"
    assert findings.before_falls(study, "combined").loc["actuator: left knee"].tolist() == [100, 100, 100, 0]
    assert findings.faults(study).iloc[1].tolist()[:2] == ["actuator", "left knee"]


def test_with_one_seed_it_says_what_the_interval_covers(root):
    (study,) = studies([read_run(Run(folder)) for folder in runs(root, "*seed0*")])
    assert "covers episodes only" in findings.finding(study, findings.comparisons(study))


def test_only_seeds_are_pooled(root, tmp_path):
    shutil.copytree(root / "runs", tmp_path / "runs")
    shutil.copytree(only(tmp_path, "stage3-none-seed0*"), tmp_path / "runs" / "a copy")
    same = ["task.episode.length_s=0.05", "eval.conditions=combined", "eval.seconds=0.1"]
    for other in (
        ["seed=1", "stage.learning_rate=1e-4"],
        ["seed=2", "stage2_blink=none"],
        ["seed=0", "eval.episodes=5"],
    ):
        assert train(tmp_path, *same, *other) == 0
    seeds = [len(study.seeds(study.control, "combined")) for study in studies_of(tmp_path)]
    assert seeds[1:] == [1, 1, 1] and seeds[0] == 3


def test_a_damaged_run_is_shown_and_left_out(root, tmp_path):
    run = shutil.copytree(only(root, "stage3-none-seed0*"), tmp_path / "run")
    (run / "episodes.csv").write_text("".join((run / "episodes.csv").read_text().splitlines(keepends=True)[:-3]))
    data = read_run(Run(run))
    assert data.status == "unreadable" and "lacks episodes" in data.note and not studies([data])


def test_figures_and_tables_are_written_in_every_format(root):
    names = {path.name for path in (root / "report").glob("*/*")}
    for figure in ("branches", "training", "matrix", "survival", "before-falls", "speeds"):
        assert {f"study1-{figure}.png", f"study1-{figure}.pdf"} <= names
    for table in ("branches", "comparisons", "gait", "faults"):
        assert {f"study1-{table}.{suffix}" for suffix in ("csv", "md", "tex")} <= names
    assert "'=cmd(),missing" in (root / "report" / "tables" / "runs.csv").read_text()


def test_names_stay_text_in_tables():
    table = pd.DataFrame({"=run": [NASTY, "=1+1", "@a|b_c & 5%", "-0.5"], "n": [-1, 2, 3, 4]})
    assert tables.to_csv(table).splitlines() == ["'=run,n", "<b>=1+1,-1", "'=1+1,2", "'@a|b_c & 5%,3", "-0.5,4"]
    assert tables.to_markdown(table).splitlines()[2::2] == [r"| \<b\>=1+1 | -1 |", r"| @a\|b\_c \& 5% | 3 |"]
    assert tables.to_latex(table).splitlines()[4:7:2] == [
        r"\textless{}b\textgreater{}=1+1 & -1 \\",
        r"@a\textbar{}b\_c \& 5\% & 3 \\",
    ]


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_page_alone_opens_in_a_browser(root, tmp_path):
    """A script in the enclosing page reads what the browser made of the report."""
    shutil.copy(root / "report" / "report.html", tmp_path)
    (tmp_path / "probe.html").write_text(
        """<iframe src="report.html" width="1200" onload="const d = this.contentDocument;
        document.body.textContent = [`bold=${d.querySelectorAll('b').length}`,
          `drawn=${[...d.images].filter(i => i.naturalWidth > 300).length}/${d.images.length}`,
          `outside=${d.querySelectorAll('script, link, [src]:not([src^=data])').length}`,
          `overflow=${d.documentElement.scrollWidth > 1200}`, d.body.innerText].join(' ')"></iframe>"""
    )
    quiet = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-sync"]
    quiet += [
        "--disable-component-update",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--user-data-dir={tmp_path / 'profile'}",
    ]
    quiet += ["--no-sandbox"] * (os.geteuid() == 0)
    command = [
        "chromium",
        "--headless",
        *quiet,
        "--allow-file-access-from-files",
        "--dump-dom",
        (tmp_path / "probe.html").as_uri(),
    ]
    seen = subprocess.run(command, capture_output=True, text=True, timeout=300, check=True).stdout
    assert "bold=0 drawn=6/6 outside=0 overflow=false BLIND: &lt;b&gt;=1+1" in seen
    assert "the actuator branch fell less often" in seen and "runs did not finish" in seen


def test_variants_are_labelled_by_what_differs_and_do_not_move_the_headline(tmp_path):
    sweep = ["blink=none,actuator", "intensity=2", "blink.actuator.duration_steps=30,60", "eval.intensity=2"]
    assert train(tmp_path, "-m", *sweep) == 0
    assert (
        blind_eval.main(
            [
                f"run={only(tmp_path, 'stage3-none*')}",
                "conditions=combined",
                "intensity=2",
                "episodes=16",
                "seconds=0.2",
                "projectiles.speed=9",
            ]
        )
        == 0
    )
    (study,) = studies_of(tmp_path)
    doubled = "\N{MULTIPLICATION SIGN}2"
    assert [(branch.label, bool(branch.papers)) for branch in study.main_branches] == [
        ("none", True),
        *((f"actuator {doubled} (actuator.duration_steps={steps})", False) for steps in (30, 60)),
    ]
    assert study.headline == f"combined {doubled} (projectiles.speed=7.5)"
