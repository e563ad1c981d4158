"""The self-contained HTML report."""

from collections.abc import Mapping, Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from mmgait_hf.evaluation import tables
from mmgait_hf.evaluation.protocol import Protocol
from mmgait_hf.evaluation.tables import Scores


def render_report(
    facts: Mapping[str, str], scores: Scores, protocol: Protocol, views: Sequence[str], *, simulated: bool
) -> str:
    conditions = list(protocol.probes)
    single_modal, cross_modal, fused = tables.single_modal(scores), tables.cross_modal(scores), tables.fused(scores)
    environment = Environment(
        loader=PackageLoader("mmgait_hf.evaluation"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html.jinja").render(
        facts=facts,
        simulated=simulated,
        counts=tables.counts_table(scores, conditions),
        single_modal=tables.task_tables("", scores, single_modal, conditions),
        cross_modal=tables.task_tables("", scores, cross_modal, conditions),
        fused=tables.task_tables("", scores, fused, conditions),
        rank1_matrices=[tables.matrix(scores, condition, "rank1") for condition in conditions],
        map_matrices=[tables.matrix(scores, condition, "mAP") for condition in conditions],
        groups={"Single-modal": single_modal, "Fused": fused, "Cross-modal": cross_modal},
        scores=scores,
        views=views,
        counted=[[protocol.counts(probe, gallery) for gallery in views] for probe in views],
    )
