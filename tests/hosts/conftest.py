"""Tests on whole hosts: guests under qemu, a Slurm cluster, and bare root folders."""
