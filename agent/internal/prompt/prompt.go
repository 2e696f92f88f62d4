// Package prompt asks the user. An interrupt ends the wait, though the read itself may outlive the call.
package prompt

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/millrace/millrace/internal/kafkaclient"
)

// ErrNoAnswer means that the input ended first.
var ErrNoAnswer = errors.New("there is no answer on stdin")

// Confirm reports whether the next line of the input is "y" or "yes".
func Confirm(ctx context.Context, in *bufio.Scanner, out io.Writer, question string) (bool, error) {
	fmt.Fprintln(out, question, "(y/n)")
	answer, err := await(ctx, func() ([]byte, error) {
		if !in.Scan() {
			return nil, ErrNoAnswer
		}
		return in.Bytes(), nil
	})
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes", err
}

// NewPassword asks twice at a terminal, without an echo. Any other input must hold one line, whose end is dropped.
func NewPassword(ctx context.Context, in io.Reader, out io.Writer) (password string, err error) {
	if file, ok := in.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		password, err = askTwice(ctx, int(file.Fd()), out)
	} else {
		password, err = await(ctx, func() ([]byte, error) { return io.ReadAll(io.LimitReader(in, 2*kafkaclient.MaxCredentialBytes)) })
		password = strings.TrimRight(strings.TrimPrefix(password, "\ufeff"), "\r\n")
	}
	if err != nil {
		return "", err
	}
	if strings.ContainsAny(password, "\r\n") {
		return "", errors.New("stdin holds several lines; give the password alone")
	}
	return password, kafkaclient.CheckCredential("password", password)
}

func askTwice(ctx context.Context, terminal int, out io.Writer) (string, error) {
	state, err := term.GetState(terminal)
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(terminal, state) }() // an interrupt leaves the echo off
	var answers [2]string
	for i, label := range []string{"Password: ", "Again: "} {
		fmt.Fprint(out, label)
		answers[i], err = await(ctx, func() ([]byte, error) { return term.ReadPassword(terminal) })
		if fmt.Fprintln(out); err != nil {
			return "", err
		}
	}
	if answers[0] != answers[1] {
		return "", errors.New("the two passwords differ")
	}
	return answers[0], nil
}

func await(ctx context.Context, read func() ([]byte, error)) (string, error) {
	var text []byte
	done := make(chan error, 1)
	go func() {
		var err error
		text, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return string(text), err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}
