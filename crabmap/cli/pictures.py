"""The engineer's commands for comparing enhancement methods, and for making the pictures that they are judged by."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import check_output, write_text
from crabcore.translation import tr
from crabmap.cli.console import note, progress_bars

Results = Annotated[
    list[Path] | None, Option("--results", help="A folder of ready results, with the same names. Repeat it for more.")
]
DepthMaps = Annotated[Path | None, Option(help="A folder of them, with the same names. [default: estimated]")]
_METHOD_HELP = "A method, a learned one's file, all, crab-paper, domain-paper or waterpairs. Repeat it for more."


def methods(name: Annotated[str | None, Argument(help="One to describe in full.")] = None) -> None:
    """List the enhancement methods."""
    from edge.enhance import Enhancement
    from edge.enhance.registry import METHODS

    if name is None:
        for each, method in METHODS.items():
            print(f"{each:<21}{method.about.splitlines()[0]}")
        print("gcanet and funie-gan are trained by `crabmap learn`, and then named by their file.")
    elif (enhancement := Enhancement.named(name)).network_base64:
        print(f"A trained {enhancement.name}, with the SHA-256 {enhancement.network_sha256}")
    else:
        print(METHODS[enhancement.name].about)
        if values := enhancement.values():
            print(f"\n{name.partition(':')[0]}:" + ",".join(f"{key}={value:g}" for key, value in values.items()))


def quality(
    source: Annotated[Path, Argument(metavar="INPUT", help="A picture, or a folder of them.")],
    reference: Annotated[Path | None, Option(help="A folder of references, with the same names.")] = None,
    method: Annotated[list[str] | None, Option(help=_METHOD_HELP)] = None,
    results: Results = None,
    csv: Annotated[Path | None, Option(help="One row for each picture and method.")] = None,
    out: Annotated[Path | None, Option(help="Tables, histograms and pictures, as one HTML page.")] = None,
    niqe: Annotated[
        Path | None, Option(help="NIQE's parameter file, or a folder of clean pictures to fit it to.")
    ] = None,
    size: Annotated[
        int | None, Option(min=16, help="Shrink pictures to this longer side first. The boat's is 640.")
    ] = None,
) -> None:
    """Measure pictures, or compare enhancement methods on them."""
    from trainer.data.pairs import partners, pictures_of
    from trainer.research.quality import report
    from trainer.research.quality.compared_methods import open_compared_methods
    from trainer.research.quality.measure import Comparison
    from trainer.research.quality.niqe import open_pristine

    check_output(csv, ".csv")
    check_output(out, ".html")
    if csv and csv.is_file() and csv.stat().st_size and b"file,method," not in csv.read_bytes()[:20]:
        message = tr("{path} exists and is not from `crabmap quality`; choose another name", path=csv)
        raise CrabmapError(Code.OUTPUT_REFUSED, message)
    pictures = pictures_of(source)
    paths = list(pictures.values())
    compared = open_compared_methods(method or [], results or [], paths)
    references = partners(paths, reference) if reference else []
    with progress_bars() as progress:
        pristine = open_pristine(niqe, progress)
        comparison = Comparison(tuple(pictures.items()), tuple(references), tuple(compared), pristine, size)
        rows = comparison.run(progress)
    if out:
        write_text(out, report.as_html(comparison, rows))
    if csv:
        report.write_rows(csv, rows, against=comparison.against, niqe_model=pristine.origin)
    print(report.as_text(report.means(rows)), *report.notes(comparison, rows), sep="\n")


def references(
    data: Annotated[Path, Argument(help="A data set, or a folder of pictures.")],
    out: Annotated[Path, Option(help="A folder for the choices and the paired data set.")],
    method: Annotated[list[str] | None, Option(help=f"{_METHOD_HELP} [default: waterpairs]")] = None,
    results: Results = None,
    finish: Annotated[bool, Option("--finish", help="Write the pairs that the observers have chosen.")] = False,
    auto: Annotated[bool, Option("--auto", help="Write the pairs that P_Score alone chooses.")] = False,
    port: Annotated[int, Option(min=0, max=65535, help="Of the page. 0 takes any that is free.")] = 8077,
) -> None:
    """Have observers choose the best result for each picture. The same command carries on."""
    from trainer.data.dataset import read_dataset
    from trainer.research.quality.compared_methods import open_compared_methods
    from trainer.research.references import paired, server, verdict
    from trainer.research.references.answers import ObserverChoices
    from trainer.research.references.candidates import Candidates

    if finish and auto:
        raise CrabmapError(Code.OPTION_INVALID, tr("give --finish or --auto, not both"))
    data_folder = data if data.is_dir() else data.parent
    if out.resolve().is_relative_to(data_folder.resolve()):
        message = tr("{path} is inside the data set, and would be read as part of it; choose another place", path=out)
        raise CrabmapError(Code.OUTPUT_REFUSED, message)
    dataset = read_dataset(data)
    samples = [(split, sample) for split in sorted(dataset.splits) for sample in dataset.samples(split)]
    paths = [sample.path for _, sample in samples]
    candidates = Candidates(out, paths, open_compared_methods(method or ["waterpairs"], results or [], paths))
    with progress_bars() as progress:
        candidates.prepare(progress)
    answers = None if auto else ObserverChoices(out / "answers.db", len(paths), len(candidates.names))
    if answers and not finish:
        with server.open_server(server.make_app(candidates, answers), port) as page, suppress(KeyboardInterrupt):
            print(f"Open http://127.0.0.1:{page.port}/ and stop with Ctrl-C. Then add --finish.", flush=True)
            page.serve_forever()
        return
    decided = verdict.by_observers(answers) if answers else verdict.by_score(candidates)
    with progress_bars() as progress:
        count = paired.write_pairs(samples, dataset.classes, candidates, decided, progress)
    print(f"Wrote {out / 'raw'} and {out / 'reference'}: {count} of {len(paths)} pictures, chosen {decided.how}.")
    for name, share in decided.shares(candidates.names).items():
        print(f"{share:>6.1%}  {name}")


def learn(
    network: Annotated[str, Argument(help="gcanet or funie-gan, to enhance; cyclegan or watergan, to synthesise.")],
    source: Annotated[Path, Argument(metavar="FROM", help="Raw pictures to enhance, or clear ones to put in water.")],
    target: Annotated[Path, Argument(metavar="TO", help="Their references, or any underwater pictures.")],
    out: Annotated[Path, Option(help="The network, as ONNX.")],
    steps: Annotated[int, Option(min=1, max=10**7)] = 1000,
    width: Annotated[int, Option(min=8, max=96, help="Of its layers. Half the width is four times as fast.")] = 64,
    size: Annotated[int, Option(min=64, max=512, help="The side of the crops that it learns from.")] = 96,
    batch: Annotated[int, Option(min=2, max=256)] = 4,
    seed: Annotated[int, Option(min=0, max=2**32 - 1)] = 0,
    depth_maps: DepthMaps = None,
) -> None:
    """Train a network that enhances pictures, or one that puts them under water. The same command carries on."""
    from trainer.research.learn import run

    check_output(out, ".onnx")
    settings = run.LearningSettings(steps, width, size, batch, seed)
    name = network.lower().replace("funiegan", "funie-gan")
    with progress_bars() as progress:
        scores = run.learn(name, source, target, out, settings, depth_maps, progress).scores
    if scores:
        scored = "On {pairs:g} pairs that it has not seen: {psnr_db:.2f} dB, where its input has {input_psnr_db:.2f}."
        print(f"Wrote {out}.", scored.format(**scores))
    else:
        print(f"Wrote {out}. The sets do not pair up, so it has not been scored.")


def synthesise(
    source: Annotated[Path, Argument(metavar="CLEAR", help="A clear picture, or a folder of them.")],
    out: Annotated[Path, Option(help="A new folder, which gets one for each water and model.")],
    water: Annotated[list[str] | None, Option(help="Jerlov's I, IA, IB, II, III, 1, 3, 5, 7 or 9, or all.")] = None,
    model: Annotated[list[Path] | None, Option(help="A cyclegan or watergan from `crabmap learn`.")] = None,
    depth_maps: DepthMaps = None,
    water_depth_m: Annotated[float, Option(min=0, max=100, help="Above the scene. It colours the veil.")] = 4.0,
    real: Annotated[Path | None, Option(help="A folder of the same scenes under water, to score against.")] = None,
) -> None:
    """Make underwater pictures from clear ones, by default in all ten of Jerlov's waters."""
    from trainer.research.quality import report
    from trainer.research.synthesis import run

    with progress_bars() as progress:
        made = run.synthesise(source, out, water or [], model or [], depth_maps, real, water_depth_m, progress)
    note(f"Wrote {out}. Pictures: {made.count}, each as {', '.join(made.names)}.")
    if made.rows:
        print(report.as_text(report.means(made.rows)), "These are against the real pictures.", *made.notes, sep="\n")
