/** Every key of one product. They share a Cluster slot, so one script can commit or erase them. */
export class ProductKeys {
  readonly product: string;
  readonly orders: string;
  readonly idempotency: string;
  readonly buyers: string;
  readonly buyerOrders: string;
  readonly holds: string;
  readonly log: string;
  readonly entries: string;
  readonly waiting: string;
  /** The variants and the groups. */
  readonly parts: string;
  readonly index: string;
  /** The script that writes this key also deletes it. */
  readonly scratch: string;
  /** In the order that the scripts expect. */
  readonly all: string[];

  constructor(
    namespace: string,
    readonly productId: string,
  ) {
    const base = `${namespace}{${productId.replace(/[%{}]/g, encodeURIComponent)}}:`;
    this.product = `${base}product`;
    this.orders = `${base}orders`;
    this.idempotency = `${base}keys`;
    this.buyers = `${base}buyers`;
    this.buyerOrders = `${base}buyer-orders`;
    this.holds = `${base}holds`;
    this.log = `${base}log`;
    this.entries = `${base}entries`;
    this.waiting = `${base}waiting`;
    this.parts = `${base}parts`;
    this.index = `${base}index`;
    this.scratch = `${base}scratch`;
    this.all = [
      this.product,
      this.orders,
      this.idempotency,
      this.buyers,
      this.buyerOrders,
      this.holds,
      this.log,
      this.entries,
      this.waiting,
      this.parts,
      this.index,
    ];
  }
}
