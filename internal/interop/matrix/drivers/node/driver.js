// Drives KafkaJS. See ../README.md for the command line.

import { text } from "node:stream/consumers";
import kafkajs from "kafkajs";

const { CompressionTypes, ConfigResourceTypes, Kafka, Partitioners, logLevel } = kafkajs;
const [command, broker, topic, ...args] = process.argv.slice(2);

const kafka = new Kafka({
  brokers: [broker],
  logLevel: logLevel.WARN,
  logCreator: () => (entry) => console.error(entry.log), // by default some of it goes to stdout
});

/**
 * @template {{connect(): Promise<void>, disconnect(): Promise<void>}} Client
 * @param {Client} client
 * @param {(client: Client) => Promise<unknown>} work
 */
async function connected(client, work) {
  await client.connect();
  try {
    await work(client);
  } finally {
    await client.disconnect();
  }
}

/** @param {string[]} args */
function create([partitions, replicas, retentionMs]) {
  const wanted = {
    topic,
    numPartitions: Number(partitions),
    replicationFactor: Number(replicas),
    configEntries: [{ name: "retention.ms", value: retentionMs }],
  };
  return connected(kafka.admin(), (admin) => admin.createTopics({ topics: [wanted] }));
}

function describe() {
  return connected(kafka.admin(), async (admin) => {
    const { topics } = await admin.fetchTopicMetadata({ topics: [topic] });
    for (const p of topics[0].partitions) {
      console.log(`${p.partitionId} leader=${p.leader} replicas=${p.replicas} isr=${p.isr}`);
    }
    const { resources } = await admin.describeConfigs({
      resources: [{ type: ConfigResourceTypes.TOPIC, name: topic, configNames: ["retention.ms"] }],
      includeSynonyms: false,
    });
    for (const entry of resources[0].configEntries) {
      console.log(`${entry.configName}=${entry.configValue}`);
    }
  });
}

/** @param {string[]} args */
async function produce([codec]) {
  const compression = { none: CompressionTypes.None, gzip: CompressionTypes.GZIP }[codec];
  if (compression === undefined) {
    throw new Error(`KafkaJS has no ${codec} built in`);
  }
  const lines = (await text(process.stdin)).matchAll(/^(\S+) (.*)$/gm);
  const messages = Array.from(lines, ([, key, value]) => ({ key, value, headers: { codec } }));
  const producer = kafka.producer({ createPartitioner: Partitioners.DefaultPartitioner });
  await connected(producer, () => producer.send({ topic, compression, messages }));
}

/** @param {string[]} args */
function consume([groupId, protocol, sessionMs, tickMs]) {
  if (protocol !== "eager") {
    throw new Error(`KafkaJS has no ${protocol} rebalancing`);
  }
  const consumer = kafka.consumer({
    groupId,
    sessionTimeout: Number(sessionMs),
    heartbeatInterval: Number(tickMs),
    maxWaitTimeInMs: Number(tickMs),
  });
  /** @type {Promise<never>} */
  const crash = new Promise((_, reject) => consumer.on(consumer.events.CRASH, (event) => reject(event.payload.error)));
  return connected(consumer, async () => {
    await consumer.subscribe({ topic, fromBeginning: true });
    const running = consumer.run({
      eachMessage: async ({ partition, message }) => {
        console.log(`${partition} ${message.offset} ${message.key} ${message.value}`);
      },
    });
    await Promise.race([crash, running.then(() => text(process.stdin))]);
  });
}

/** @type {Record<string, (args: string[]) => Promise<void>>} */
const commands = { create, describe, produce, consume };
await commands[command](args);
