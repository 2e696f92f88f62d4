package console

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/millrace/millrace/agent/internal/brokerview"
	"github.com/millrace/millrace/internal/live"
	"github.com/millrace/millrace/internal/optional"
)

// hostileNames would each leave an element, an attribute or an address's parameter.
var hostileNames = []string{markup, "</title></option>" + markup, `" onfocus="alert(1)`, "javascript:alert(1)", "//elsewhere/../?a=b&c#d%zz+ e"}

// values returns an attribute of all that a path finds.
func (d document) values(path, attribute string) (values []string) {
	for _, e := range d.all(path) {
		values = append(values, e.attribute(attribute))
	}
	return values
}

func TestNamesInTheClusterStayTextInTitlesKeysAndLinks(t *testing.T) {
	for _, name := range hostileNames {
		r := clusterRig(t)
		r.view.ClusterID, r.view.Topics = name, []brokerview.Topic{{Name: name}}
		r.view.Brokers[0] = brokerview.Broker{Address: name, Rack: name, Dirs: []brokerview.Dir{{Path: name}}}
		r.view.Groups = []brokerview.Group{{
			Name: name, State: name, ProtocolType: name, Strategy: name,
			Members: []brokerview.Member{{ID: name, InstanceID: name, ClientID: name, Host: name}},
			Offsets: []brokerview.Offset{{Topic: name, Committed: 3, Lag: 1}},
		}}
		r.get("/brokers").says("cluster "+name, name+" rack "+name)
		topic := r.get("/topics").follow(name)
		equal(t, topic.texts("title"), []string{name + " · Millrace"})
		group := topic.follow(name)
		group.says("Groups / "+name, name+", "+name, "instance "+name)
		equal(t, group.values("@members tbody tr", "data-key"), []string{name})
		equal(t, group.follow("Last day").follow(name).texts("h1"), []string{"Topics / " + name})
		next, err := url.Parse(group.values("@partitions tbody a", "href")[1])
		equal(t, err, nil)
		equal(t, next.Query(), url.Values{"topic": {name}, "partition": {"0"}, "offset": {"3"}})
	}
}

func TestNamesInThePipelineStayTextInTooltipsFieldsAndLinks(t *testing.T) {
	for _, name := range hostileNames {
		r := newRig(t)
		r.snapshot.Blocks = []live.Block{
			{
				Kind: "source", Type: name, Name: name, Channels: []string{name},
				Counters: map[string]int64{name: 1}, LastError: &live.Trouble{Activity: name, Error: name},
			},
			{Kind: "channel", Name: name},
		}
		r.files = map[string][]optional.FileProgress{name: {{Path: name, State: name}}}
		page := r.get("/")
		equal(t, page.values(".node strong", "title"), []string{name, name})
		equal(t, page.values("@files tbody tr", "data-key"), []string{name + " " + name})
		source := page.follow(name)
		source.says("while "+name+" "+name, name+", to "+name)
		equal(t, source.values("input", "value"), []string{"source." + name, ""})
		equal(t, source.follow(name).texts("h1"), []string{"Pipeline / channel." + name})
	}
}

func TestAnAddressesParametersStayTextInFieldsAndLinks(t *testing.T) {
	r := clusterRig(t)
	for _, text := range hostileNames {
		asked := url.Values{"filter": {text}, text: {text}}.Encode()
		for _, page := range []document{r.get("/topics?" + asked).follow("Size"), r.get("/groups?" + asked).follow("Lag")} {
			equal(t, slices.Contains(page.values("input", "value"), text), true)
			equal(t, page.address.Query().Get(text), text)
		}
		path := "/a/" + url.PathEscape(strings.ReplaceAll(text, "/", "|"))
		equal(t, r.getWith(http.StatusNotFound, path).values("script", "src"), []string{"./../console.js"})
	}
}
