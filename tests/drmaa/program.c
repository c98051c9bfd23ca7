/* Uses the library as a C program would, and prints what it learns. */

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "drmaa.h"

#define WHY why, sizeof why
#define MUST(call) if ((code = (call))) return printf("%s: %s\n", drmaa_strerror(code), why), code

static void *reap(void *total)
{
    int status, number;
    while (!drmaa_wait(DRMAA_JOB_IDS_SESSION_ANY, NULL, 0, &status, 120, NULL, NULL, 0)) {
        drmaa_wexitstatus(&number, status, NULL, 0);
        *(int *)total += number;
    }
    return NULL;
}

int main(int count, char **arguments)
{
    char why[DRMAA_ERROR_STRING_BUFFER], id[DRMAA_JOBNAME_BUFFER], text[DRMAA_ATTR_BUFFER], small[5];
    const char *words[] = {"-c", "echo $LATE >seen; exit ${SGE_TASK_ID#undefined} 7", NULL};
    drmaa_job_template_t *job;
    drmaa_attr_values_t *usage;
    drmaa_job_ids_t *ids;
    int code, status, number, totals[2] = {0, 0};
    pthread_t threads[2];

    MUST(drmaa_init(count > 1 ? arguments[1] : NULL, WHY));
    MUST(drmaa_allocate_job_template(&job, WHY));
    setenv("LATE", "set after the start", 1);
    MUST(drmaa_set_attribute(job, DRMAA_REMOTE_COMMAND, "/bin/dash", WHY));
    MUST(drmaa_set_attribute(job, DRMAA_NATIVE_SPECIFICATION, "-cwd -v LATE", WHY));
    MUST(drmaa_set_attribute(job, DRMAA_JOB_NAME, "caf\xc3\xa9", WHY));
    MUST(drmaa_get_attribute(job, DRMAA_JOB_NAME, small, sizeof small, WHY));
    MUST(drmaa_set_vector_attribute(job, DRMAA_V_ARGV, words, WHY));
    MUST(drmaa_run_job(id, sizeof id, job, WHY));
    MUST(drmaa_wait(id, text, sizeof text, &status, DRMAA_TIMEOUT_WAIT_FOREVER, &usage, WHY));
    MUST(drmaa_wexitstatus(&number, status, WHY));
    MUST(drmaa_job_ps(id, &status, WHY));
    printf("%s: job %s exited with %d, done: %d\n", small, text, number, status == DRMAA_PS_DONE);
    while (drmaa_get_next_attr_value(usage, text, sizeof text) != DRMAA_ERRNO_NO_MORE_ELEMENTS)
        if (sscanf(text, "exit_status=%d", &number))
            printf("its usage says %d\n", number);
    drmaa_release_attr_values(usage);

    MUST(drmaa_run_bulk_jobs(&ids, job, 1, 4, 1, WHY));
    MUST(drmaa_get_num_job_ids(ids, &number));
    drmaa_release_job_ids(ids);
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, reap, &totals[i]);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    printf("%d tasks sum to %d\n", number, totals[0] + totals[1]);

    code = drmaa_set_attribute(job, DRMAA_TRANSFER_FILES, "ioe", WHY);
    printf("%s: %s\n", drmaa_strerror(code), why);
    MUST(drmaa_delete_job_template(job, WHY));
    code = drmaa_run_job(id, sizeof id, job, WHY);
    printf("%s: %s\n", drmaa_strerror(code), why);
    return drmaa_exit(WHY);
}
