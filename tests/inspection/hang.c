/* MPI programs to be inspected: `hang MODE`. Each rank prints "ready" just before the part that matters.
 * The healthy ones go on until the file "stop" exists. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define NOTHING MPI_STATUS_IGNORE
enum { LARGE = 1 << 20 };
static int rank, size, right, left, data[LARGE], more[LARGE];
static MPI_Request requests[2];

static void ready(void) { puts("ready"); fflush(stdout); }
static int must_stop(void) { return access("stop", F_OK) == 0; }
static void compute(void) { while (!must_stop()) usleep(20000); }

static void receive_first(void) { ready(); MPI_Recv(data, 10, MPI_INT, right, 100 + rank, WORLD, NOTHING); }
static void send_synchronously(void) { ready(); MPI_Ssend(data, 5, MPI_INT, right, 200 + rank, WORLD); }
static void send_much(void) { ready(); MPI_Send(data, LARGE, MPI_INT, right, 300 + rank, WORLD); }
static void probe(void) { ready(); MPI_Probe(right, 700, WORLD, NOTHING); }

static void wait_for_one_of_two(void) {
  MPI_Irecv(data, 3, MPI_DOUBLE, right, 400, WORLD, &requests[0]);
  MPI_Irecv(more, 1, MPI_INT, left, 401, WORLD, &requests[1]);
  ready();
  MPI_Wait(&requests[0], NOTHING);
}

static void wait_for_both(void) {
  MPI_Irecv(data, 3, MPI_DOUBLE, right, 410, WORLD, &requests[0]);
  MPI_Issend(more, 1, MPI_INT, left, 411, WORLD, &requests[1]);
  ready();
  MPI_Waitall(2, requests, (MPI_Status[2]){0});
}

static void mistype_the_tag(void) {
  MPI_Send(data, 4, MPI_INT, right, 7, WORLD);
  ready();
  MPI_Recv(data, 4, MPI_INT, left, 8, WORLD, NOTHING);
}

static void receive_in_reverse(void) {
  MPI_Comm reversed;
  MPI_Comm_split(WORLD, 0, size - rank, &reversed);
  MPI_Comm_set_name(reversed, "reversed");
  int is_first = rank == size - 1;
  ready();
  MPI_Recv(data, 1, MPI_INT, is_first ? MPI_ANY_SOURCE : 0, is_first ? MPI_ANY_TAG : 500, reversed, NOTHING);
}

static void miss_the_barrier(void) {
  ready();
  if (rank) MPI_Barrier(WORLD);
  else MPI_Recv(data, 1, MPI_INT, 1, 600, WORLD, NOTHING);
}

static void leave_early(void) {
  ready();
  if (rank == 0) MPI_Recv(data, 1, MPI_INT, 1, 650, WORLD, NOTHING);
}

static void *receive_in_a_thread(void *unused) { receive_first(); return NULL; }

static void join_a_receiver(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, receive_in_a_thread, NULL);
  pthread_join(thread, NULL);
}

/* Healthy: rank 0 is late. */
static void straggle(void) {
  ready();
  if (rank) MPI_Recv(data, 1, MPI_INT, 0, 800, WORLD, NOTHING);
  else {
    compute();
    for (int other = 1; other < size; other++) MPI_Ssend(data, 1, MPI_INT, other, 800, WORLD);
  }
}

static void *send_later(void *unused) {
  compute();
  MPI_Send(more, 1, MPI_INT, left, 100 + left, WORLD);
  return NULL;
}

/* Healthy: the main threads wait for each other, and other threads will send. */
static void be_helped(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, send_later, NULL);
  receive_first();
  pthread_join(thread, NULL);
}

/* Healthy: a token goes round, with large messages and collectives between the laps. */
static void pass_a_token(void) {
  long laps = 0, wrong = 0, sum;
  ready();
  for (int stop = 0; !stop; laps++) {
    int token = 0, count = laps % 8 ? 100 : LARGE / 8;
    if (rank) MPI_Recv(&token, 1, MPI_INT, left, 900, WORLD, NOTHING);
    token += rank;
    MPI_Ssend(&token, 1, MPI_INT, right, 900, WORLD);
    if (!rank) MPI_Recv(&token, 1, MPI_INT, MPI_ANY_SOURCE, 900, WORLD, NOTHING);
    data[count - 1] = laps + rank;
    MPI_Sendrecv(data, count, MPI_INT, right, 901, more, count, MPI_INT, left, 901, WORLD, NOTHING);
    wrong += more[count - 1] != laps + left || (!rank && token != size * (size - 1) / 2);
    stop = !rank && must_stop();
    MPI_Bcast(&stop, 1, MPI_INT, 0, WORLD);
  }
  MPI_Reduce(&wrong, &sum, 1, MPI_LONG, MPI_SUM, 0, WORLD);
  if (!rank) printf("%ld wrong\n", sum);
}

static const struct { const char *name; void (*run)(void); int threads; } modes[] = {
  {"recv", receive_first}, {"threads", receive_first, 1}, {"ssend", send_synchronously}, {"bigsend", send_much},
  {"irecv", wait_for_one_of_two}, {"waitall", wait_for_both}, {"unexpected", mistype_the_tag},
  {"subcomm", receive_in_reverse}, {"barrier", miss_the_barrier}, {"probe", probe}, {"finalize", leave_early},
  {"join", join_a_receiver, 1}, {"straggler", straggle}, {"helped", be_helped, 1}, {"healthy", pass_a_token},
};

int main(int argc, char **argv) {
  alarm(900); /* a failed test must not leave it spinning */
  for (size_t i = 0; i < sizeof modes / sizeof *modes; i++) {
    if (strcmp(argv[1], modes[i].name)) continue;
    int provided;
    MPI_Init_thread(&argc, &argv, modes[i].threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    right = (rank + 1) % size, left = (rank + size - 1) % size;
    MPI_Barrier(WORLD);
    modes[i].run();
    MPI_Finalize();
    puts("done");
    return 0;
  }
  return 2;
}
