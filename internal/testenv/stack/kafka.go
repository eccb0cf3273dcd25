package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/testenv/stack/child"
)

// KafkaOptions are optional.
type KafkaOptions struct {
	// JVM holds the JVM's flags. The default suits a short test: a small heap and a quick start.
	JVM []string
	// Settings override the broker's.
	Settings map[string]string
	// Release is the latest by default.
	Release Release
	// Secured adds a listener that wants SCRAM-SHA-512 or an unsigned OAUTHBEARER token, and then keeps to the ACLs.
	Secured bool
}

// Release names a folder of Kafka's jars.
type Release string

// The releases that the installer provides.
const (
	Latest Release = "kafka"
	// Kafka37 has Kafka's own LocalTieredStorage too.
	Kafka37 Release = "kafka-3.7"
)

// quickJVM trades peak speed for start-up time, so a benchmark must give flags of its own.
var quickJVM = []string{"-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"}

// Kafka is one Apache Kafka broker that is its own KRaft controller.
type Kafka struct {
	server
	options          KafkaOptions
	address, secured string
}

// StartKafka starts a broker with no topics.
func StartKafka(options KafkaOptions) (*Kafka, error) {
	if options.JVM == nil {
		options.JVM = quickJVM
	}
	options.Release = cmp.Or(options.Release, Latest)
	k := &Kafka{options: options}
	if err := k.open("kafka", k.configure, k.format, k.Start); err != nil {
		return nil, err
	}
	return k, nil
}

func (k *Kafka) configure() error {
	brokerPort, brokerErr := child.FreePort()
	controllerPort, controllerErr := child.FreePort()
	securedPort, securedErr := child.FreePort()
	if err := errors.Join(brokerErr, controllerErr, securedErr); err != nil {
		return err
	}
	k.address, k.secured = child.Address(brokerPort), child.Address(securedPort)
	controller := child.Address(controllerPort)
	return writeProperties(k.path("server.properties"), map[string]string{
		"process.roles":                            "broker,controller",
		"node.id":                                  "1",
		"controller.quorum.voters":                 "1@" + controller,
		"controller.listener.names":                "CONTROLLER",
		"listeners":                                "PLAINTEXT://" + k.address + ",CONTROLLER://" + controller,
		"advertised.listeners":                     "PLAINTEXT://" + k.address,
		"log.dirs":                                 k.path("data"),
		"offsets.topic.replication.factor":         "1",
		"offsets.topic.num.partitions":             "1",
		"transaction.state.log.replication.factor": "1",
		"transaction.state.log.min.isr":            "1",
		"transaction.state.log.num.partitions":     "1",
		"group.initial.rebalance.delay.ms":         "0",
		"log.cleaner.dedupe.buffer.size":           strconv.Itoa(8 << 20),
		// Replayed records keep their timestamps, whatever this machine's clock says.
		"log.message.timestamp.after.max.ms": strconv.FormatInt(math.MaxInt64, 10),
	}, k.security(controller), k.options.Settings)
}

func (k *Kafka) security(controller string) map[string]string {
	if !k.options.Secured {
		return nil
	}
	const listener, modules = "listener.name.sasl_plaintext.", "org.apache.kafka.common.security."
	advertised := "PLAINTEXT://" + k.address + ",SASL_PLAINTEXT://" + k.secured
	return map[string]string{
		"listeners":                                 advertised + ",CONTROLLER://" + controller,
		"advertised.listeners":                      advertised,
		"listener.security.protocol.map":            "PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT",
		"sasl.enabled.mechanisms":                   "SCRAM-SHA-512,OAUTHBEARER",
		listener + "scram-sha-512.sasl.jaas.config": modules + "scram.ScramLoginModule required;",
		listener + "oauthbearer.sasl.jaas.config":   modules + `oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";`,
		"authorizer.class.name":                     "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"super.users":                               "User:ANONYMOUS",
	}
}

// SecuredBroker returns the address of the listener of KafkaOptions.Secured.
func (k *Kafka) SecuredBroker() string { return k.secured }

func (k *Kafka) format() error {
	cmd, err := java(k.options.Release, quickJVM, "kafka.tools.StorageTool", "format", "--cluster-id", "ZHJpZnRnYXRlLXN0YWNrMQ", "--config", k.path("server.properties"))
	if err != nil {
		return err
	}
	return runToEnd(cmd)
}

// Start starts a killed broker again, on the same port and data.
func (k *Kafka) Start() error {
	cmd, err := java(k.options.Release, k.options.JVM, "kafka.Kafka", k.path("server.properties"))
	if err != nil {
		return err
	}
	if err := k.launch(cmd); err != nil {
		return err
	}
	return k.process.Await(startLimit, k.ready)
}

func (k *Kafka) ready(ctx context.Context) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(k.address), kgo.RequestRetries(0))
	if err != nil {
		return err
	}
	defer client.Close()
	brokers, err := kadm.NewClient(client).ListBrokers(ctx)
	if err == nil && len(brokers) == 0 {
		return errors.New("the broker has not joined its cluster")
	}
	return err
}

// Brokers returns the broker's address, as clients take it.
func (k *Kafka) Brokers() []string { return []string{k.address} }

// FirstSegment returns the path of the file that holds a partition's first records.
func (k *Kafka) FirstSegment(topic string, partition int32) string {
	return filepath.Join(k.path("data"), fmt.Sprintf("%s-%d", topic, partition), fmt.Sprintf("%020d.log", 0))
}
