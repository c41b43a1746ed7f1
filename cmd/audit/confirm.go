package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"
)

// confirm asks a question on the terminal. Unless the answer is yes, its error says otherwise.
func confirm(question, otherwise string) error {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return withHint(errors.New(otherwise+": there is no terminal to ask on"), "add --yes")
	}
	fmt.Fprint(os.Stderr, question, " [y/N] ")
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // no answer is no
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return exitError{exitFinding, errors.New(otherwise)}
	}
	return nil
}
