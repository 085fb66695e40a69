<?xml version="1.0"?>
<!-- A made-up quadruped of 15.2 kg, with a driven wheel at each foot. -->
<robot name="wheeled" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="parts.xacro"/>
  <xacro:box name="trunk" mass="6.0" x="0.4" y="0.16" z="0.1"/>

  <xacro:macro name="leg" params="leg x sign">
    <xacro:box name="${leg}_hip" mass="0.6" x="0.07" y="0.07" z="0.07"/>
    <xacro:box name="${leg}_thigh" mass="0.9" x="0.035" y="0.03" z="0.2" at="0 0 -0.1"/>
    <xacro:box name="${leg}_shank" mass="0.3" x="0.02" y="0.02" z="0.2" at="0 0 -0.1"/>
    <link name="${leg}_tyre">
      <inertial><mass value="0.5"/><inertia ixx="0.0007" iyy="0.0012" izz="0.0007" ixy="0" ixz="0" iyz="0"/></inertial>
      <collision><origin rpy="${pi/2} 0 0"/><geometry><cylinder radius="0.07" length="0.03"/></geometry></collision>
    </link>
    <xacro:hinge name="${leg}_roll" parent="trunk" child="${leg}_hip" at="${x} ${0.06*sign} 0" axis="1 0 0" lower="-0.8" upper="0.8" effort="24" speed="30"/>
    <xacro:hinge name="${leg}_pitch" parent="${leg}_hip" child="${leg}_thigh" at="0 ${0.08*sign} 0" axis="0 1 0" lower="-1.5" upper="3" effort="24" speed="30"/>
    <xacro:hinge name="${leg}_knee" parent="${leg}_thigh" child="${leg}_shank" at="0 0 -0.2" axis="0 1 0" lower="-2.7" upper="-0.5" effort="36" speed="20"/>
    <joint name="${leg}_wheel" type="continuous">
      <parent link="${leg}_shank"/>
      <child link="${leg}_tyre"/>
      <origin xyz="0 ${0.03*sign} -0.2"/>
      <axis xyz="0 1 0"/>
      <limit effort="8" velocity="30"/>
    </joint>
  </xacro:macro>

  <xacro:leg leg="front_left" x="0.2" sign="1"/>
  <xacro:leg leg="front_right" x="0.2" sign="-1"/>
  <xacro:leg leg="hind_left" x="-0.2" sign="1"/>
  <xacro:leg leg="hind_right" x="-0.2" sign="-1"/>
</robot>
