import csv
import math
import shutil

import cv2
import numpy as np
import pytest
import scipy.io
import skimage

from crabcore.errors import CrabmapError
from edge.enhance import Enhancement
from edge.media.images import read_image, write_image
from tests.support.cli import refused, run
from trainer.data.pairs import partners
from trainer.research.quality import full_reference, no_reference, report
from trainer.research.quality.compared_methods import open_compared_methods
from trainer.research.quality.measure import METRICS, QualityRow, metrics_of
from trainer.research.quality.niqe import niqe, open_pristine

PHOTO = np.ascontiguousarray(skimage.data.chelsea()[..., ::-1])


def rows_of(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


@pytest.fixture(scope="module")
def pristine():
    return open_pristine(None)


def test_uciqe_has_the_published_answers(data, figure):
    folder = data / "known-answers"
    errors = [
        no_reference.uciqe(read_image(folder / "uciqe" / r["file"])) - float(r["uciqe"])
        for r in rows_of(folder / "uciqe.csv")
    ]
    figure(f"{len(errors)} pictures, within {np.abs(errors).max():.4f}")
    assert len(errors) == 45
    assert np.abs(errors).max() <= 0.002


def test_the_command_gives_the_published_answers(data, tmp_path, figure):
    folder, out = data / "known-answers", tmp_path / "scores.csv"
    pictures, parameters = folder / "tid2013", folder / "niqe_pris_params.npz"
    said = run(
        "quality", pictures / "distorted", "--reference", pictures / "reference", "--niqe", parameters, "--csv", out
    )
    assert "NIQE uses the parameters in niqe_pris_params.npz" in said
    found, published = rows_of(out), rows_of(folder / "tid2013.csv")
    assert [(row["file"], row["against"]) for row in found] == [(row["file"], "reference") for row in published]
    for name, most in {"psnr": 0.01, "ssim": 0.001, "entropy": 0.001, "niqe": 0.01}.items():
        own, theirs = (np.array([float(row[name]) for row in rows]) for rows in (found, published))
        figure(f"{name} within {(error := np.abs(own / theirs - 1 if name == 'niqe' else own - theirs).max()):.4f}")
        assert error <= most


def test_pcqi_rewards_contrast_and_ssim_does_not():
    faint, fainter = ((128 + (PHOTO - 128.0) * share).astype(np.uint8) for share in (0.6, 0.3))
    assert full_reference.pcqi(faint, faint) == pytest.approx(1)
    assert full_reference.pcqi(PHOTO, faint) > 1.1 > 0.8 > full_reference.pcqi(fainter, faint)
    assert full_reference.pcqi(faint + 32, faint) == pytest.approx(math.exp(-32 / 256))
    assert full_reference.ssim(PHOTO, faint) < 0.95
    assert full_reference.mse(faint + 3, faint) == 9


def test_uiqms_parts_by_hand():
    red = np.full((20, 20, 3), (0, 0, 200), np.uint8)
    assert no_reference.uiqm(red)["uicm"] == pytest.approx(-0.0268 * math.hypot(200, 100))
    stripes = np.tile(np.uint8([50, 150]), (20, 10))[..., None].repeat(3, 2)
    assert no_reference.uiqm(stripes)["uiconm"] == pytest.approx(-0.5 * math.log(0.5))
    # Sobel gives 4 at the first column of a ramp and 8 further in, times the level.
    ramp = np.tile(np.arange(10, 21, dtype=np.uint8), (10, 1))[..., None].repeat(3, 2)
    parts = no_reference.uiqm(ramp)
    assert parts["uism"] == pytest.approx(2 * math.log(8 * 19 / (4 * 10)))
    assert parts["uiqm"] == pytest.approx(0.2953 * parts["uism"] + 3.5753 * parts["uiconm"])


def test_a_fitted_niqe_ranks_damage(pristine, tmp_path):
    clean = cv2.resize(skimage.data.immunohistochemistry(), (384, 384), interpolation=cv2.INTER_AREA)
    rng = np.random.default_rng(0)
    damaged = (
        cv2.GaussianBlur(clean, (0, 0), 3),
        (clean + rng.normal(0, 30, (384, 384, 1))).clip(0, 255).astype(np.uint8),
    )
    for name in ("grass", "gravel", "brick"):
        write_image(tmp_path / f"{name}.png", getattr(skimage.data, name)())
    own = open_pristine(tmp_path)
    assert "the 3 pictures of" in own.origin
    for model in (pristine, own):
        assert min(niqe(each, model) for each in damaged) > 1.2 * niqe(clean, model)


def test_niqes_parameter_files(pristine, tmp_path):
    scipy.io.savemat(tmp_path / "model.MAT", {"mu_prisparam": pristine.mean, "cov_prisparam": pristine.covariance})
    assert niqe(PHOTO, open_pristine(tmp_path / "model.MAT")) == niqe(PHOTO, pristine)
    np.savez(tmp_path / "other.npz", x=1)
    for name, content in {"empty.npz": b"", "text.mat": b"mu cov", "cut.npz": b"PK\3\4"}.items():
        (tmp_path / name).write_bytes(content)
    for path in sorted(set(tmp_path.iterdir()) - {tmp_path / "model.MAT"}):
        with pytest.raises(CrabmapError, match="is not NIQE's parameter file"):
            open_pristine(path)
    with pytest.raises(CrabmapError, match="sharp patches"):
        open_pristine(tmp_path)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(1, 1), (200, 200)])
@pytest.mark.parametrize("level", [0, 255])
def test_a_flat_or_tiny_picture_has_no_figure_where_there_is_none(pristine, shape, level):
    flat = np.full((*shape, 3), level, np.uint8)
    values = metrics_of(flat, flat, pristine)
    lacking = {"niqe"} | ({"ssim", "pcqi", "uiqm", "uism", "uiconm"} if shape == (1, 1) else set())
    assert {name for name, value in values.items() if math.isnan(value)} == lacking
    assert (values["psnr"], values["entropy"], list(values)) == (math.inf, 0, list(METRICS))


def test_means_are_over_the_same_pictures():
    values = {("a", "x"): (1, math.nan), ("a", "y"): (math.nan, 2), ("b", "x"): (5, math.nan), ("b", "y"): (7, 4)}
    table = report.means(
        QualityRow(*key, dict(zip(("niqe", "psnr"), own, strict=True)), None) for key, own in values.items()
    )
    assert (table["x"]["niqe"], table["y"]) == (5, {"niqe": 7, "psnr": 3})


def test_partners_are_found_in_any_case_and_format(tmp_path):
    def made(*names):
        for name in names:
            write_image(tmp_path / name, PHOTO[:4, :4])
        return [tmp_path / name for name in names]

    raws = made("raw/塘A.jpg", "raw/day1/1.jpg", "raw/day2/1.jpg")
    expected = made("ref/塘a.PNG", "ref/Day1/1.png", "ref/day2/1.bmp")
    assert partners(raws, tmp_path / "ref") == expected
    for more, cause in ((made("raw/2.jpg"), "nothing named 2"), (made("raw/塘A.png"), "could go with both")):
        with pytest.raises(CrabmapError, match=cause):
            partners(raws + more, tmp_path / "ref")
    made("ref/塘A.jpg")
    with pytest.raises(CrabmapError, match="keep one"):
        partners(raws, tmp_path / "ref")


def test_a_papers_methods_by_one_name():
    names = [each.name for each in open_compared_methods(["Crab-Paper", "dcp", "dcp:t0=0.3"], [], [])]
    assert names == ["two-step", "dcp", "ahe", "msrcp", "dcp:t0=0.3"]


def test_the_comparison(tmp_path, browser):
    raw, closed, name = tmp_path / "raw", tmp_path / "Dive+", "=<b>一号塘.png"
    write_image(raw / name, murky := PHOTO // 2 + np.uint8([40, 80, 0]))
    write_image(raw / "b.png", murky[:150, :150])
    shutil.copytree(raw, closed)
    arguments = ["quality", raw, "--method", "dcp", "--method", "clahe", "--results", closed]
    said = run(*arguments, "--csv", tmp_path / "q.csv", "--out", tmp_path / "q.html")
    assert all(words in said for words in ("against the raw input", "cannot be compared", "left out of its means: 1"))
    rows = {row["method"]: row for row in rows_of(tmp_path / "q.csv") if row["file"] == f"'{name}"}
    assert float(rows["dcp"]["psnr"]) == pytest.approx(
        cv2.PSNR(Enhancement.named("dcp").build()(murky), murky), abs=1e-3
    )
    assert [rows[each]["psnr"] for each in ("raw", "Dive+")] == ["", "inf"]
    assert (rows["dcp"]["against"], rows["Dive+"]["time_ms"]) == ("raw input", "")

    page, trouble = browser.new_page(), []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or trouble.append(request.url))
    page.goto((tmp_path / "q.html").as_uri())
    assert page.locator("h2").all_inner_texts() == [name, "b.png"]
    assert page.locator("#means tbody th").all_inner_texts() == ["raw", "dcp", "clahe", "Dive+"]
    assert "PSNR to raw\N{NO-BREAK SPACE}↑" in page.locator("#means thead th").all_inner_texts()
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 8
    assert (page.locator("polyline").count(), trouble) == (24, [])

    write_image(closed / "b.png", murky[:75, :75])
    before = (tmp_path / "q.csv").read_bytes()
    assert "is 75x75, and the picture that it goes with is 150x150" in refused(*arguments, "--csv", tmp_path / "q.csv")
    assert (tmp_path / "q.csv").read_bytes() == before
    (tmp_path / "domains.csv").write_text("file,domain\n")
    assert "choose another name" in refused(*arguments, "--csv", tmp_path / "domains.csv")
