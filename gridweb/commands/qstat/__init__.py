"""qstat: lists jobs and queues."""

from gridweb.cluster.current import current
from gridweb.commands import queue_options
from gridweb.commands.arguments import JSON, XML, Arguments, Flag, usage
from gridweb.commands.call import Call
from gridweb.commands.qstat import cluster_queues, detail, json_listing, text_listing, xml_listing
from gridweb.commands.qstat.report import make_report
from gridweb.language.errors import Invalid
from gridweb.language.option_sources import split_words

FLAGS = (
    Flag("-explain", "a|A|c|E", "-f, with the reasons for these queue states"),
    Flag("-ext", "", "add project, department, usage and tickets"),
    Flag("-f", "", "list the queue instances, each with its jobs"),
    Flag("-F", "[name...]", "-f, with what each has left of these resources, or of all"),
    Flag("-g", "c|d|t", "c sums up each queue; d lists each task of an array; t each slot of a parallel job"),
    Flag("-j", "[job...]", "describe these jobs; with none, say why each job waits"),
    Flag("-ncb", "", "leave out core binding"),
    Flag("-ne", "", "with -f, leave out queue instances that are empty"),
    Flag("-pri", "", "add the parts of the priority"),
    Flag("-r", "", "add full names and requests"),
    Flag("-s", "states", "p waiting, r running, s suspended, z finished, h held (hu ho hs hj hd ha), a all unfinished"),
    Flag("-t", "", "-g t, with the columns for a parallel job's tasks"),
    Flag("-u", "user...", "the jobs of these users, or of all with '*'; by default your own"),
    Flag("-urg", "", "add the parts of the urgency"),
    *queue_options.FLAGS,
    XML,
    JSON,
)
USAGE = usage(
    "qstat [options]",
    FLAGS,
    "Options also come from the cluster's sge_qstat, ~/.sge_qstat and ./.sge_qstat; the later win.",
)
DEFAULTS = "~/.sge_qstat", ".sge_qstat"


def run(call: Call) -> None:
    arguments = _with_defaults(call)
    arguments.refuse_together("-json", "-xml")
    if unknown := set(arguments.text("-g")) - set("cdt,"):
        raise Invalid(f"wrong character '{min(unknown)}' for -g option")
    if "-j" in arguments:
        detail.show(call, arguments)
    elif "c" in arguments.text("-g"):
        cluster_queues.show(call, arguments)
    else:
        form = json_listing if "-json" in arguments else xml_listing if "-xml" in arguments else text_listing
        call.say_all(form.lines(make_report(call, arguments)))


def _with_defaults(call: Call) -> Arguments:
    """An option replaces the same one of an earlier source."""
    arguments = Arguments(call.sent.argv, FLAGS)
    sources = {"the cluster's sge_qstat": current().settings.sge_qstat} | {
        path: call.defaults(path) for path in DEFAULTS
    }
    for path, options in reversed(sources.items()):
        words = [word for line in options.split("\n") for word in split_words(line)]
        try:
            earlier = Arguments(words, FLAGS)
        except Invalid as error:
            raise Invalid(f"{path}: {error.message}") from None
        later = {flag for flag, _ in arguments.given}
        arguments.given += [(flag, text) for flag, text in earlier.given if flag not in later]
    return arguments
