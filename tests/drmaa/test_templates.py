from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gridweb.language.directives import read_options, spec_from_fields
from gridweb_client.drmaa import endings, standard
from gridweb_client.drmaa.standard import DrmaaError, Errno
from gridweb_client.drmaa.template import Template
from gridweb_client.drmaa.times import parse_length, parse_moment

NOW = datetime(2030, 12, 31, 12, 0, 30, tzinfo=UTC).timestamp()
EXAMPLES = {
    "drmaa_js_state": ("drmaa_hold", {"hold": True}),
    "drmaa_wd": ("$drmaa_hd_ph$/run.$drmaa_incr_ph$", {"workdir": "$HOME/run.$TASK_ID"}),
    "drmaa_job_category": ("big", {"resources": {"h_vmem": "8G"}}),
    "drmaa_native_specification": ("-q a.q -shell y -w n", {"queues": ["a.q"], "use_shell": True, "verify": "none"}),
    "drmaa_block_email": ("1", {"mail_when": ""}),
    "drmaa_start_time": ("2030/12/31 12:00:30 +00:00", {"start_after": NOW}),
    "drmaa_job_name": ("first", {"name": "first"}),
    "drmaa_input_path": ("host:$drmaa_wd_ph$/in", {"stdin": ":./in"}),
    "drmaa_output_path": (":a:b", {"stdout": ":a:b"}),
    "drmaa_error_path": (":/dev/null", {"stderr": ":/dev/null"}),
    "drmaa_join_files": ("y", {"merge": True}),
    "drmaa_wct_hlimit": ("2:30", {"resources": {"h_rt": 150}}),
    "drmaa_wct_slimit": ("1:0:0", {"resources": {"s_rt": 3600}}),
    "drmaa_remote_command": ("/bin/date", {"command": "/bin/date"}),
}


class OptionReader:
    """The one request that a template makes."""

    def request(self, method, path, body, repeatable):
        fields, binary = read_options(**body)
        return {"fields": fields, "binary": binary}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".qtask").write_text("\ufeffbig -l h_vmem=8G\r\n")
    return tmp_path


def job(tasks="1-2:1", **attributes):
    template = Template()
    for name, value in ({"drmaa_remote_command": "true"} | attributes).items():
        (template.set if isinstance(value, str) else template.set_vector)(name, value)
    return spec_from_fields(template.job(OptionReader(), {"HOME": "/h", "B": "b"}, tasks))


@pytest.mark.parametrize("name", standard.SCALARS)
def test_each_attribute_is_honoured(name):
    text, fields = EXAMPLES[name]
    spec = job(**{"drmaa_native_specification": "-m e", name: text})
    assert {field: getattr(spec, field) for field in fields} == fields


def test_attributes_win_over_options_a_script_and_request_files(home):
    (home / ".sge_request").write_text("-N file -P file -A file -l h_rt=1,mem_free=1G\n")
    (home / "job.sh").write_text("#$ -N script -P script -V\n")
    spec = job(
        drmaa_remote_command="job.sh",
        drmaa_native_specification="-b n -N native",
        drmaa_wct_hlimit="9",
        drmaa_v_env=["HOME=a=b"],
        drmaa_v_argv=["x y"],
        drmaa_v_email=["me@example.org"],
    )
    assert (spec.name, spec.project, spec.account, spec.command) == ("native", "script", "file", None)
    assert (spec.resources, spec.env) == ({"h_rt": 9, "mem_free": "1G"}, {"HOME": "a=b", "B": "b"})
    assert (spec.args, spec.mail_to, spec.submit_env["HOME"]) == (["x y"], ["me@example.org"], "/h")


@pytest.mark.parametrize(
    ("name", "value", "errno"),
    [
        *((name, "1", Errno.INVALID_ARGUMENT) for name in (*standard.UNSUPPORTED, "drmaa_colour", "drmaa_v_argv")),
        ("drmaa_join_files", "maybe", Errno.INVALID_ATTRIBUTE_VALUE),
        ("drmaa_output_path", "/no/colon", Errno.INVALID_ATTRIBUTE_FORMAT),
        ("drmaa_wd", "$drmaa_wd_ph$", Errno.INVALID_ATTRIBUTE_FORMAT),
        ("drmaa_wct_hlimit", "", Errno.INVALID_ATTRIBUTE_FORMAT),
        ("drmaa_start_time", "02/30 10:00", Errno.INVALID_ATTRIBUTE_FORMAT),
        ("drmaa_v_env", ["A"], Errno.INVALID_ATTRIBUTE_FORMAT),
        ("drmaa_job_category", "small", Errno.DENIED_BY_DRM),
        ("drmaa_output_path", ":$drmaa_incr_ph$", Errno.DENIED_BY_DRM),
        ("drmaa_remote_command", "", Errno.DENIED_BY_DRM),
    ],
)
def test_the_rest_is_refused_by_name(name, value, errno):
    with pytest.raises(DrmaaError, match=name) as raised:
        job(None, **{name: value})
    assert raised.value.errno == errno


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("12:00 +00:00", "2030-12-31 12:00"),
        ("11:00 +00:00", "2031-01-01 11:00"),
        ("11:00-02:30", "2030-12-31 13:30"),
        ("30 00:00:05 +00:00", "2031-01-30 00:00:05"),
        ("02/29 08:00 +00:00", "2032-02-29 08:00"),
        ("29/01/02 08:00 +01:00", "2029-01-02 07:00"),
    ],
)
def test_a_partial_date_means_the_soonest_moment(text, moment):
    assert parse_moment(text, NOW) == datetime.fromisoformat(f"{moment}Z").timestamp()


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from([*"0139:/ +-", "00", "12", "99", "00:00"]), max_size=12).map("".join))
def test_any_text_is_a_time_or_a_value_error(text):
    for parse in parse_length, lambda text: parse_moment(text, NOW):
        try:
            assert isinstance(parse(text), int | float)
        except ValueError as error:
            assert str(error)


@pytest.mark.parametrize("end", [{"exit_status": None}, {"exit_status": 0}, {"exit_status": 0, "never_ran": True}])
def test_a_job_that_failed_without_a_status_of_its_own_is_no_success(end):
    status = endings.status_of({"end": {"fate": "failed", "never_ran": False, "signal": None} | end})
    assert (status & endings.EXITED, endings.shell_status(status)) == (0, 1)
