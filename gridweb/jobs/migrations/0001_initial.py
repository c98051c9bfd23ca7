import django.db.models.deletion
import django.db.models.functions.comparison
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Category",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("demand", models.TextField()),
                ("project", models.CharField(default="", max_length=255)),
            ],
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("owner", models.CharField(max_length=255)),
                ("name", models.CharField(max_length=512)),
                ("is_array", models.BooleanField()),
                ("mail_when", models.CharField(max_length=4)),
                ("submitted_at", models.FloatField()),
                ("tasks", models.TextField()),
                ("start_after", models.FloatField(null=True)),
                ("finished_at", models.FloatField(null=True)),
                ("state", models.CharField(max_length=10)),
                ("ready", models.BooleanField()),
                (
                    "category",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, to="jobs.category"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Submission",
            fields=[
                (
                    "job",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, primary_key=True, serialize=False, to="jobs.job"
                    ),
                ),
                ("group", models.CharField(max_length=255)),
                ("department", models.CharField(max_length=255)),
                ("account", models.CharField(max_length=512)),
                ("host", models.CharField(max_length=255)),
                ("submitter", models.TextField()),
                ("spec", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Dependency",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.CharField(
                        choices=[("end", "End"), ("success", "Success"), ("failure", "Failure"), ("tasks", "Tasks")],
                        max_length=8,
                    ),
                ),
                (
                    "job",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="jobs.job"
                    ),
                ),
                (
                    "predecessor",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="+", to="jobs.job"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Mail",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("occasion", models.CharField(max_length=1)),
                ("due_at", models.FloatField()),
                ("tries", models.IntegerField()),
                ("job", models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to="jobs.job")),
            ],
        ),
        migrations.CreateModel(
            name="Receipt",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("owner", models.CharField(max_length=255)),
                ("key", models.CharField(max_length=255)),
                ("digest", models.CharField(max_length=64)),
                ("first_job", models.BigIntegerField()),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("owner", "key"), name="one_receipt")],
            },
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("task", models.IntegerField()),
                ("attempt", models.IntegerField()),
                ("queue", models.CharField(max_length=255)),
                ("host", models.CharField(max_length=255)),
                ("granted", models.TextField()),
                ("why", models.TextField()),
                ("dispatched_at", models.FloatField()),
                ("state", models.CharField(max_length=12)),
                ("suspension", models.CharField(max_length=5)),
                ("ending", models.CharField(max_length=10)),
                ("order_serial", models.BigIntegerField(null=True)),
                ("due_at", models.FloatField(null=True)),
                ("started_at", models.FloatField(null=True)),
                ("ended_at", models.FloatField(null=True)),
                ("stdout", models.TextField()),
                ("stderr", models.TextField()),
                ("measured", models.TextField()),
                ("result", models.TextField()),
                ("binding", models.TextField(db_default="")),
                ("phase", models.CharField(db_default="", max_length=9)),
                ("own_end", models.TextField(db_default="")),
                ("lease", models.FloatField(db_default=0)),
                ("nice", models.SmallIntegerField(null=True)),
                (
                    "category",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, to="jobs.category"),
                ),
                ("job", models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to="jobs.job")),
            ],
        ),
        migrations.CreateModel(
            name="Member",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("task", models.IntegerField()),
                ("attempt", models.IntegerField()),
                ("number", models.IntegerField()),
                ("queue", models.CharField(max_length=255)),
                ("host", models.CharField(max_length=255)),
                ("takes_slot", models.BooleanField()),
                ("receipt", models.CharField(max_length=255, null=True)),
                ("request", models.TextField()),
                ("wanted", models.CharField(max_length=7)),
                ("order_serial", models.BigIntegerField(null=True)),
                ("due_at", models.FloatField(null=True)),
                ("started_at", models.FloatField(null=True)),
                ("ended_at", models.FloatField(null=True)),
                ("measured", models.TextField()),
                ("result", models.TextField()),
                ("job", models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to="jobs.job")),
                (
                    "run",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="jobs.run",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.FloatField()),
                ("kind", models.CharField(max_length=12)),
                ("actor", models.CharField(max_length=512)),
                ("detail", models.TextField()),
                ("job", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="jobs.job")),
                (
                    "run",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="jobs.run",
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(condition=models.Q(("ready", True)), fields=["category", "id"], name="job_line"),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(condition=models.Q(("finished_at__isnull", True)), fields=["name"], name="job_by_name"),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                condition=models.Q(("finished_at__isnull", False)), fields=["name"], name="job_ended_by_name"
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(fields=["finished_at"], name="job_by_end"),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                condition=models.Q(("start_after__isnull", False)), fields=["start_after"], name="job_deferred"
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(fields=["owner", "id"], name="job_by_owner"),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(fields=["owner", "state", "id"], name="job_by_owner_and_state"),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(fields=["state", "id"], name="job_by_state"),
        ),
        migrations.AddConstraint(
            model_name="dependency",
            constraint=models.UniqueConstraint(fields=("job", "kind", "predecessor"), name="one_dependency"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(condition=models.Q(("ended_at__isnull", True)), fields=["job"], name="run_live"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(condition=models.Q(("ended_at__isnull", False)), fields=["ended_at"], name="run_ended"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                django.db.models.functions.comparison.Coalesce("started_at", "ended_at"),
                condition=models.Q(("ended_at__isnull", False)),
                name="run_began",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("order_serial__isnull", False)), fields=["host", "order_serial"], name="run_order"
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(condition=models.Q(("due_at__isnull", False)), fields=["due_at"], name="run_due"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(condition=models.Q(("suspension__gt", "")), fields=["suspension"], name="run_suspended"),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(fields=("job", "task", "attempt"), name="one_attempt"),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("ended_at__isnull", False), ("state", "finished")),
                    models.Q(("ended_at__isnull", True), ("state__in", ["transferring", "running"])),
                    _connector="OR",
                ),
                name="run_state",
            ),
        ),
        migrations.AddIndex(
            model_name="member",
            index=models.Index(condition=models.Q(("ended_at__isnull", True)), fields=["run"], name="member_live"),
        ),
        migrations.AddIndex(
            model_name="member",
            index=models.Index(
                condition=models.Q(("order_serial__isnull", False)),
                fields=["host", "order_serial"],
                name="member_order",
            ),
        ),
        migrations.AddIndex(
            model_name="member",
            index=models.Index(condition=models.Q(("due_at__isnull", False)), fields=["due_at"], name="member_due"),
        ),
        migrations.AddConstraint(
            model_name="member",
            constraint=models.UniqueConstraint(fields=("job", "task", "attempt", "number", "host"), name="one_member"),
        ),
        migrations.AddConstraint(
            model_name="member",
            constraint=models.UniqueConstraint(fields=("job", "receipt"), name="one_member_for_a_request"),
        ),
    ]
