"""The client JSVs that -jsv names."""

from gridweb.commands.call import Call
from gridweb.language import jsv
from gridweb.language.errors import Invalid
from gridweb.language.spec import JobSpec
from gridweb_client.verifier import NOT_RUNNABLE


class BadVerifier(Invalid):
    """There is none to run."""


def verified(call: Call, urls: list[str], spec: JobSpec) -> JobSpec:
    """As in Grid Engine the one named last comes first, and each sees the changes of those before it."""
    submitter = jsv.Submitter(call.caller.name, call.caller.account.group, call.caller.host, call.zone)
    for turn, url in enumerate(reversed(urls)):
        path, user = jsv.locate(url)
        if user:
            raise BadVerifier("specifying user is not allowed in client JSV URLs")
        question = jsv.Question(spec, submitter, "client")
        verdict = call.verdict(turn, url, question.parameters, question.variables)
        call.stdout += (text for _, text in jsv.messages(verdict.lines))
        call.stderr += verdict.complaints.splitlines()
        if verdict.failure:
            failure = jsv.Failed(path, verdict.failure)
            raise BadVerifier(failure.message) if verdict.failure == NOT_RUNNABLE else failure
        spec = question.answered(path, verdict.lines)
    return spec
