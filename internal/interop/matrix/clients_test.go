//go:build interop

package matrix_test

import (
	"path/filepath"
	"testing"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/interop/matrix"
	"github.com/millrace/millrace/internal/testrig"
)

var everything = matrix.Abilities{Codecs: matrix.Codecs, Admin: true, Cooperative: true}

func TestKcat(t *testing.T) {
	must(t, testrig.Require("kcat", "kcat"))
	run(t, kcat{}, matrix.Abilities{Codecs: matrix.Codecs, Cooperative: true})
}

func TestJava3(t *testing.T) { run(t, installJava(t, "3.9.1"), everything) }

func TestJava4(t *testing.T) { run(t, installJava(t, "4.4.0"), everything) }

func TestKafkaPython(t *testing.T) {
	run(t, debiansKafkaPython(t), matrix.Abilities{Codecs: matrix.Codecs, Admin: true})
}

func TestConfluentKafka(t *testing.T) {
	dir := installPython(t)
	run(t, driver{filepath.Join(dir, "venv/bin/python"), filepath.Join(dir, "confluent_driver.py")}, everything)
}

func TestKafkaJS(t *testing.T) {
	run(t, driver{"node", filepath.Join(installNode(t), "driver.js")}, matrix.Abilities{Codecs: []string{"none", "gzip"}, Admin: true})
}

// The Java driver is compiled with every warning an error.
func TestDriversPassLintAndTypeChecks(t *testing.T) {
	python := installPython(t)
	runIn(t, python, "venv/bin/ruff", "check")
	runIn(t, python, "venv/bin/ruff", "format", "--diff")
	runIn(t, python, "venv/bin/mypy")
	runIn(t, installNode(t), "npm", "run", "check")
}

// run starts the real binary with its default settings, alone and then as three brokers.
func run(t *testing.T, client matrix.Client, can matrix.Abilities) {
	t.Run("alone", func(t *testing.T) {
		lone := agenttest.NewCluster(t, 1, nil)
		clear(lone.Brokers[0].Members)
		lone.Start()
		matrix.Run(t, lone.Addrs(), client, can)
	})
	t.Run("cluster", func(t *testing.T) {
		cluster := agenttest.StartCluster(t, 3, nil)
		cluster.AwaitInSync()
		matrix.Run(t, cluster.Addrs(), client, can)
	})
}
