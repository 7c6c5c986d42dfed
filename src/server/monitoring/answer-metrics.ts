import { Counter, type Histogram, type Registry } from 'prom-client';
import { SECONDS, type AnswerMeter, type RouteTally } from './answer-meter.js';

const DURATION = 'seckill_request_duration_seconds';

type Samples = Awaited<ReturnType<Histogram['get']>>['values'];

/** Hands the meter's numbers to prom-client when it is scraped. */
export function registerAnswers(registry: Registry, meter: AnswerMeter): void {
  new Counter({
    name: 'seckill_answers_total',
    help: 'Answers, by route and by error code; else ok, or hung_up if the caller left first.',
    labelNames: ['method', 'route', 'code'],
    registers: [registry],
    collect() {
      this.reset();
      for (const { method, route, byCode } of meter.tallies)
        byCode.forEach((count, code) => this.inc({ method, route, code }, count));
    },
  });

  // prom-client's own Histogram can be filled only one observation at a time.
  const about = { name: DURATION, help: "From a request's headers to its answer's end.", type: 'histogram' };
  const durations = { ...about, get: () => ({ ...about, values: meter.tallies.flatMap(samplesOf) }) };
  registry.registerMetric(durations as unknown as Histogram);
}

function samplesOf({ method, route, buckets, seconds }: RouteTally): Samples {
  const labels = { method, route };
  let count = 0;
  const cumulative = [...SECONDS, '+Inf'].map((le, i) => ({
    metricName: `${DURATION}_bucket`,
    labels: { le, ...labels },
    value: (count += buckets[i]!),
  }));
  return [
    ...cumulative,
    { metricName: `${DURATION}_sum`, labels, value: seconds },
    { metricName: `${DURATION}_count`, labels, value: count },
  ];
}
