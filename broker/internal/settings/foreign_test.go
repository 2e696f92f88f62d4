package settings

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// The file has the names in KafkaConfig.configDef, DynamicBrokerConfig.ALL_DYNAMIC_CONFIGS and
// LogConfig.configKeys of Apache Kafka 4.4.0.
func TestNoNameOfKafkasIsUnknown(t *testing.T) {
	checks := map[string]func(name, value string) error{"broker": checkBrokerProperty, "topic": checkTopicProperty}
	for line := range strings.Lines(read(t, "testdata/kafka-names.txt")) {
		of, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		err := checks[of](name, "1")
		expected := func(text string) bool { return strings.Contains(err.Error(), text) }
		if err != nil && !slices.ContainsFunc([]string{"is no value for", "has no effect", "has its own spelling"}, expected) {
			t.Errorf("of a %s: %v", of, err)
		}
	}
}

func TestNoNameIsBothActedOnAndWithoutEffect(t *testing.T) {
	for _, g := range slices.Concat(inertOnBroker, inertOnTopic) {
		for _, name := range g.names {
			_, ofBroker := find(brokerProperties, name)
			_, ofTopic := find(topicProperties, name)
			if _, _, isDefault := findSynonym(name); ofBroker || ofTopic || isDefault {
				t.Errorf("%s is acted on, so it must leave the list that says %q", name, g.advice)
			}
		}
	}
}

func quoted(names []string) string { return "`" + strings.Join(names, "`, `") + "`" }

func table(heading string, groups []group) string {
	text := heading + "\n|---|---|\n"
	for _, g := range groups {
		text += "| " + g.advice + " | " + quoted(g.names) + " |\n"
	}
	return text + "\n"
}

func TestTheDocsListWhatIsNotActedOnAndWhatCanChange(t *testing.T) {
	var live []string
	for _, p := range brokerProperties {
		if p.live {
			live = append(live, p.name)
		}
	}
	docs := read(t, "../../../docs/properties.md") + "\n"
	for _, want := range []string{
		table("| why | a topic's properties |", inertOnTopic),
		table("| why | a broker's properties |", inertOnBroker),
		table("| instead | refused |", respelled),
		"\n- " + quoted(live) + ".\n",
	} {
		if !strings.Contains(docs, want) {
			t.Errorf("docs/properties.md must have:\n%s", want)
		}
	}
}
