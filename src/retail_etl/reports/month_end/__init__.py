"""Closing a month: conversion, costs, the views, the statement, and why a figure moved."""
