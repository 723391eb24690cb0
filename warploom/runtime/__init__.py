"""Devices, arrays, modules and launches: plain blocking Python over a GPU's port."""

from warploom.arch.errors import HostError
from warploom.runtime.device import Array, Device
from warploom.runtime.measurement import DeviceInfo, Measurement
from warploom.runtime.module import Kernel, Module

__all__ = ["Array", "Device", "DeviceInfo", "HostError", "Kernel", "Measurement", "Module"]
