typedef struct drmaa_job_template_s drmaa_job_template_t;
typedef struct drmaa_attr_names_s drmaa_attr_names_t;
typedef struct drmaa_attr_values_s drmaa_attr_values_t;
typedef struct drmaa_job_ids_s drmaa_job_ids_t;

/* A function that fails returns a DRMAA_ERRNO_ code, and writes the cause into `why`. */

int drmaa_init(const char *contact, char *why, size_t why_size);
int drmaa_exit(char *why, size_t why_size);
int drmaa_version(unsigned int *major, unsigned int *minor, char *why, size_t why_size);
int drmaa_get_contact(char *text, size_t size, char *why, size_t why_size);
int drmaa_get_DRM_system(char *text, size_t size, char *why, size_t why_size);
int drmaa_get_DRMAA_implementation(char *text, size_t size, char *why, size_t why_size);

int drmaa_allocate_job_template(drmaa_job_template_t **made, char *why, size_t why_size);
int drmaa_delete_job_template(drmaa_job_template_t *job, char *why, size_t why_size);
int drmaa_set_attribute(drmaa_job_template_t *job, const char *name, const char *value, char *why, size_t why_size);
int drmaa_get_attribute(drmaa_job_template_t *job, const char *name, char *text, size_t size,
                        char *why, size_t why_size);
int drmaa_set_vector_attribute(drmaa_job_template_t *job, const char *name, const char **values,
                               char *why, size_t why_size);
int drmaa_get_vector_attribute(drmaa_job_template_t *job, const char *name, drmaa_attr_values_t **values,
                               char *why, size_t why_size);
int drmaa_get_attribute_names(drmaa_attr_names_t **names, char *why, size_t why_size);
int drmaa_get_vector_attribute_names(drmaa_attr_names_t **names, char *why, size_t why_size);

int drmaa_get_next_attr_name(drmaa_attr_names_t *list, char *text, size_t size);
int drmaa_get_next_attr_value(drmaa_attr_values_t *list, char *text, size_t size);
int drmaa_get_next_job_id(drmaa_job_ids_t *list, char *text, size_t size);
int drmaa_get_num_attr_names(drmaa_attr_names_t *list, int *count);
int drmaa_get_num_attr_values(drmaa_attr_values_t *list, int *count);
int drmaa_get_num_job_ids(drmaa_job_ids_t *list, int *count);
void drmaa_release_attr_names(drmaa_attr_names_t *list);
void drmaa_release_attr_values(drmaa_attr_values_t *list);
void drmaa_release_job_ids(drmaa_job_ids_t *list);

int drmaa_run_job(char *id, size_t size, const drmaa_job_template_t *job, char *why, size_t why_size);
int drmaa_run_bulk_jobs(drmaa_job_ids_t **ids, const drmaa_job_template_t *job, int first, int last, int step,
                        char *why, size_t why_size);
int drmaa_control(const char *id, int action, char *why, size_t why_size);
int drmaa_job_ps(const char *id, int *state, char *why, size_t why_size);
int drmaa_synchronize(const char **ids, signed long timeout, int dispose, char *why, size_t why_size);
int drmaa_wait(const char *id, char *ended, size_t size, int *status, signed long timeout,
               drmaa_attr_values_t **usage, char *why, size_t why_size);

int drmaa_wifexited(int *answer, int status, char *why, size_t why_size);
int drmaa_wexitstatus(int *answer, int status, char *why, size_t why_size);
int drmaa_wifsignaled(int *answer, int status, char *why, size_t why_size);
int drmaa_wtermsig(char *text, size_t size, int status, char *why, size_t why_size);
int drmaa_wcoredump(int *answer, int status, char *why, size_t why_size);
int drmaa_wifaborted(int *answer, int status, char *why, size_t why_size);

const char *drmaa_strerror(int code);
