// OpenMP with a team of one: the pragmas change nothing, and the code under them runs serially.
#pragma once

#include <pthread.h>
#include <time.h>
#include <unistd.h>

static inline int omp_get_thread_num(void) { return 0; }
static inline int omp_get_num_threads(void) { return 1; }
static inline int omp_get_max_threads(void) { return 1; }
static inline int omp_get_thread_limit(void) { return 1; }
static inline int omp_get_num_procs(void) { return sysconf(_SC_NPROCESSORS_ONLN); }
static inline int omp_in_parallel(void) { return 0; }
static inline int omp_get_dynamic(void) { return 1; }  // A team may be smaller than was asked for.
static inline void omp_set_num_threads(int count) {}
static inline void omp_set_dynamic(int allowed) {}
static inline void omp_set_nested(int allowed) {}
static inline void omp_set_max_active_levels(int levels) {}

static inline double omp_get_wtick(void) { return 1e-9; }
static inline double omp_get_wtime(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec * omp_get_wtick();
}

typedef pthread_mutex_t omp_lock_t;
static inline void omp_init_lock(omp_lock_t* lock) { pthread_mutex_init(lock, 0); }
static inline void omp_destroy_lock(omp_lock_t* lock) { pthread_mutex_destroy(lock); }
static inline void omp_set_lock(omp_lock_t* lock) { pthread_mutex_lock(lock); }
static inline void omp_unset_lock(omp_lock_t* lock) { pthread_mutex_unlock(lock); }
static inline int omp_test_lock(omp_lock_t* lock) { return !pthread_mutex_trylock(lock); }
