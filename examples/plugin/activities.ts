// The team's own activities, which know nothing of Spark.

export async function writeInvoice(customer: string, cents: number): Promise<string> {
  return `${customer} owes ${(cents / 100).toFixed(2)}`;
}
