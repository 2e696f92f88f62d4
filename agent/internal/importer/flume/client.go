package flume

import (
	"strings"
	"time"

	"github.com/millrace/millrace/agent/internal/importer/draft"
	"github.com/millrace/millrace/agent/internal/kafkacli"
)

// The properties of Kafka's Java clients, which Flume passes on.

const (
	clientTuning = `client.id client.rack client.dns.lookup connections.max.idle.ms metadata.max.age.ms metadata.max.idle.ms metric.reporters metrics.*
		receive.buffer.bytes send.buffer.bytes reconnect.backoff.* retry.backoff.* request.timeout.ms socket.connection.* default.api.timeout.ms timeout.ms`
	producerTuning = `batch.size buffer.memory max.block.ms max.in.flight.requests.per.connection retries delivery.timeout.ms
		enable.idempotence type block.on.buffer.full metadata.fetch.timeout.ms`
	consumerTuning = `auto.commit.interval.ms enable.auto.commit check.crcs fetch.* heartbeat.interval.ms max.partition.fetch.bytes max.poll.*
		allow.auto.create.topics exclude.internal.topics group.instance.id partition.assignment.strategy`
	// oldTuning is that of Kafka 0.8's clients, to which Flume 1.6 passed all keys that begin with "kafka.".
	oldTuning = `client.id topic.metadata.refresh.interval.ms message.send.max.retries retry.backoff.ms request.timeout.ms send.buffer.bytes
		queue.* batch.num.messages zookeeper.session.timeout.ms zookeeper.connection.timeout.ms zookeeper.sync.time.ms auto.commit.*
		fetch.* socket.* rebalance.* refresh.leader.backoff.ms num.consumer.fetchers queued.max.message.chunks`
	stockCodecs = "org.apache.kafka.common.serialization."
)

func commaList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' || r == '\t' })
}

func listOf(text string) draft.Expr {
	items := commaList(text)
	if draft.HasEmbedded(text) {
		return draft.Exprf(`split(",", %s)`, strings.Join(items, ","))
	}
	return draft.Strings(items...)
}

// setBrokers drops the protocols before the addresses, as Kafka's clients do.
func setBrokers(block *draft.Block, brokers draft.Value) {
	addresses := commaList(brokers.Text)
	for i, address := range addresses {
		if _, bare, found := strings.Cut(address, "://"); found {
			addresses[i] = bare
		}
	}
	block.Set("brokers", listOf(strings.Join(addresses, ",")), brokers)
}

func produce(p part, block *draft.Block, from *buffer, standardAcks string) {
	acks := p.Take("kafka.producer.acks", "requiredAcks", "kafka.request.required.acks")
	if choice := acks.Choice(standardAcks, "all", "-1", "1", "0"); choice == "all" || choice == "-1" {
		block.Set("acks", draft.Quote("all"))
	} else if block.Set("acks", draft.Expr(choice)); !acks.IsSet() {
		acks.Notef(`Flume's default is 1; "all" also keeps events when a broker fails`)
	}
	client := p.Sub("kafka.producer.")
	if codec := p.Take("kafka.producer.compression.type", "kafka.compression.codec"); codec.IsSet() {
		block.Set("compression", draft.Quote(codec.Choice("none", "gzip", "snappy", "lz4", "zstd")))
	}
	if linger := client.Take("linger.ms"); linger.IsSet() {
		block.Set("linger", draft.Duration(linger.Duration(time.Millisecond, 0, 0, time.Minute)))
	}
	allowRecords(client.Take("max.request.size"), from)
	client.Omit(producerTuning, "the sink sizes its batches by itself, keeps their order, and retries for ever")
	connect(p, client, block)
}

// allowRecords keeps the lines whole for whose sake the producer's limit was raised.
func allowRecords(limit draft.Value, from *buffer) {
	if !limit.IsSet() {
		return
	}
	bytes := limit.Int(0, 0, 1<<31-1)
	for _, s := range from.feeders {
		s.largestRecord = max(s.largestRecord, bytes)
	}
	limit.Notef("the sink sends what the broker takes; a source's max_event_size, of up to 32 MiB, says where a line is cut")
}

func consume(p part, block *draft.Block, standardReset string) {
	group := p.Take("kafka.consumer.group.id", "groupId")
	block.Set("group", draft.Quote(group.Or("flume")), group)
	client := p.Sub("kafka.consumer.")
	if old := p.Peek("readSmallestOffset"); old.IsSet() && standardReset == "earliest" && !old.Bool(true) {
		standardReset = "latest"
	}
	p.Omit("readSmallestOffset", "start_at says where a new group begins")
	reset := p.Take("kafka.consumer.auto.offset.reset", "kafka.auto.offset.reset")
	if reset.IsSet() {
		standardReset = reset.Choice("latest", "earliest", "largest", "smallest")
	}
	if standardReset == "earliest" || standardReset == "smallest" {
		block.Set("start_at", draft.Quote("beginning"))
	} else {
		block.Set("start_at", draft.Quote("end"))
	}
	if session := client.Take("session.timeout.ms"); session.IsSet() {
		block.Set("session_timeout", draft.Duration(session.Duration(time.Millisecond, 0, time.Second, 30*time.Minute)))
	}
	p.Omit("zookeeperConnect migrateZookeeperOffsets", "the group's offsets are those in Kafka, where Flume 1.7 and later keep them")
	client.Omit("isolation.level", "only committed records are read")
	client.Omit(consumerTuning, "the source fetches and commits by itself")
	connect(p, client, block)
}

// connect translates what producers and consumers have in common.
func connect(p part, client *draft.Scope, block *draft.Block) {
	client.Omit(clientTuning, "the client times its requests and sizes its buffers by itself")
	p.Sub("kafka.").Omit(oldTuning, "the client times its requests and sizes its buffers by itself")
	client.Omit("bootstrap.servers", "Flume puts kafka.bootstrap.servers in its place")
	for _, v := range client.Matching("key.serializer value.serializer key.deserializer value.deserializer") {
		if strings.HasPrefix(v.Text, stockCodecs) {
			v.Notef("bodies and keys pass as they are")
		} else {
			v.Problemf("no Java class is loaded")
		}
	}
	client.Refuse("partitioner.class interceptor.classes", "no Java class is loaded; partition and key may be expressions")
	client.Refuse("transactional.id", `write delivery = "exactly_once" instead, as docs/exactly-once.md describes`)
	protocol := client.Take("security.protocol").Choice("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
	if strings.HasPrefix(protocol, "SASL") {
		login(p, client, block)
	}
	if strings.HasSuffix(protocol, "SSL") {
		clientTLS(client, block.Add("tls"))
	}
	for _, v := range client.Matching("sasl.* ssl.*") {
		v.Hidden().Notef("it has no use with this security.protocol and mechanism")
	}
}

func login(p part, client *draft.Scope, block *draft.Block) {
	named, jaas := client.Take("sasl.mechanism"), client.Take("sasl.jaas.config")
	if strings.EqualFold(named.Or("GSSAPI"), "GSSAPI") {
		named.Problemf("that means Kerberos, which has no counterpart; use PLAIN, SCRAM or a certificate")
		if jaas.IsSet() {
			jaas.Notef("left out with its mechanism")
		}
		return
	}
	client.Refuse("sasl.login.class sasl.login.callback.handler.class sasl.client.callback.handler.class", "no Java class is loaded")
	sasl := block.Add("sasl").Anchor(jaas).Set("mechanism", draft.Quote(named.Choice("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")))
	options, _, err := kafkacli.JAASOptions(jaas.Text)
	switch {
	case !jaas.IsSet() || draft.Quote(jaas.Text)[0] != '"':
		jaas.Warnf("the login is not in this file; put it in the environment variables KAFKA_USERNAME and KAFKA_PASSWORD")
		sasl.Set("username", `env("KAFKA_USERNAME")`).Set("password", `env("KAFKA_PASSWORD")`)
	case err != nil:
		jaas.Problemf("%v", err)
	case options["username"] == "" || options["password"] == "" || strings.EqualFold(options["tokenauth"], "true"):
		jaas.Problemf("it must have a username and a password; there are no delegation tokens")
	default:
		sasl.Set("username", draft.Quote(options["username"])).Set("password", jaas.Secret(options["password"], p.name, "password"))
	}
}

func clientTLS(client *draft.Scope, tls *draft.Block) {
	ssl := client.Sub("ssl.")
	for _, store := range []struct{ name, attribute string }{{"truststore", "ca_file"}, {"keystore", "cert_file"}} {
		ssl.PEMFile(store.name, tls, store.attribute)
	}
	algorithm := ssl.Peek("endpoint.identification.algorithm")
	if unchecked := ssl.Take("disableTLSHostnameVerification"); unchecked.Bool(false) {
		unchecked.Warnf("the broker's name is always checked; set server_name to the one in its certificate")
	} else if algorithm.IsSet() {
		algorithm.Notef("the broker's name is always checked")
	}
	ssl.OmitTLSDetails()
}
