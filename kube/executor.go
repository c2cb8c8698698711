package kube

import (
	corev1 "k8s.io/api/core/v1"
)

// Program is where Drydock's image has its binary.
const Program = "/usr/local/bin/drydock"

// ExecutorContainer runs one of Drydock's own executors. The caller adds the mounts and the user.
func ExecutorContainer(image, executor string, args ...string) corev1.Container {
	return corev1.Container{
		Name: "executor", Image: image, Command: []string{Program}, Args: append([]string{"executor", executor}, args...),
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
}
