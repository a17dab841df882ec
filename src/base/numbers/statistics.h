#ifndef HEFT_BASE_NUMBERS_STATISTICS_H
#define HEFT_BASE_NUMBERS_STATISTICS_H

/* Sorts the samples, and gives the least that a `fraction` of them do not exceed. */
double heft_quantile(double *samples, int count, double fraction);

#endif
