import { checkSale } from './check/checker.js';
import { Crowd, type CrowdOptions } from './crowd.js';
import { openProducts } from './products.js';
import type { Stage } from './stage.js';

export interface SaleOptions extends CrowdOptions {
  /** Where the clients go, if not straight to the instances. */
  ports?: number[];
  /** Ends the products' ids. */
  suffix?: string;
}

/** Runs `during` under load, then checks the history. A failure of `during` is reported beside the findings. */
export async function holdSale(
  stage: Stage,
  options: SaleOptions,
  during: (crowd: Crowd) => Promise<unknown>,
) {
  const products = await openProducts(stage.instances[0], options.suffix);
  const crowd = new Crowd(options.ports ?? stage.ports, products, options);
  const failures: string[] = [];
  try {
    await crowd.selling('every port');
    await during(crowd);
  } catch (error) {
    failures.push(describe(error));
  }
  await crowd.leave();
  for (const { child } of stage.instances) {
    if (!child.alive) failures.push(`An instance is not running:\n${child.output.slice(-2000)}`);
  }
  const findings = await checkSale(stage.instances[0], products, crowd.history, crowd.draws.held).catch(
    (error: unknown) => {
      failures.push(`The history was not checked. ${describe(error)}`);
      return [];
    },
  );
  const problems = [...failures, ...findings.map(({ kind, text }) => `${kind}: ${text}`)];
  return { products: [...products, ...crowd.draws.held], history: crowd.history, findings, problems };
}

function describe(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  return error.cause ? `${error.message}: ${describe(error.cause)}` : error.message;
}
