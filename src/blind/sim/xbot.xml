<!--
The XBot-L in primitive shapes. Masses, inertias, joint placements and limits are RobotEra's figures
(roboterax/humanoid-gym, BSD-3-Clause), with the fixed joints of the upper body merged into the base.
Shapes with contype 1 meet the ground and projectiles; the legs meet each other through the listed pairs.
-->
<mujoco model="xbot-l">
  <compiler angle="radian"/>
  <!-- The default pyramidal cone lets planted feet creep, which changes fall rates. -->
  <option timestep="0.001" integrator="implicitfast" cone="elliptic" impratio="10">
    <flag autoreset="disable"/>
  </option>
  <default>
    <joint armature="0.01" solreflimit="0.005 1"/>
    <geom type="capsule" contype="1" conaffinity="0" rgba="0.78 0.8 0.84 1"/>
    <pair condim="1" solref="0.005 1"/>
    <default class="bumper">
      <geom contype="0" group="3"/>
    </default>
    <default class="projectile">
      <!-- Frictionless and overdamped: no spin, and a rebound of about 5% of the closing speed. -->
      <geom type="sphere" contype="0" conaffinity="1" priority="1" condim="1" solref="0.01 2" rgba="0.9 0.35 0.1 1"/>
    </default>
  </default>
  <worldbody>
    <!-- As stiff under a foot as the native kernel's ground, which does not read these values. -->
    <geom name="ground" type="plane" size="0 0 1" contype="0" conaffinity="1" priority="1"
          solref="0.01 1" solimp="0.75 0.75 0.001"/>
    <body name="base_link" pos="0 0 0.95">
      <inertial mass="29.9006" pos="-0.01407 -0.00017 0.09937" fullinertia="1.7316046 1.098448 0.7497675 2.4e-06 -0.1171848 -0.0007924"/>
      <freejoint name="base"/>
      <geom name="torso" type="box" pos="0.005 0 0.11" size="0.135 0.19 0.29"/>
      <geom name="head" type="sphere" pos="0.01 0 0.52" size="0.11"/>
      <geom name="left_arm" fromto="0 0.26 0.29 0 0.26 -0.25" size="0.045"/>
      <geom name="right_arm" fromto="0 -0.26 0.29 0 -0.26 -0.25" size="0.045"/>
      <body name="left_leg_roll_link" pos="0 0.117 -0.1295">
        <inertial mass="1.7968" pos="-0.00281 -0.00013 0.00486" fullinertia="0.0025009 0.0026951 0.00366 0 -3.48e-05 -1e-07"/>
        <joint name="left_leg_roll_joint" axis="1 0 0" range="-0.44 1.57"/>
        <body name="left_leg_yaw_link" pos="0 0 0">
          <inertial mass="0.6148" pos="-0.00135 -0.01465 -0.07754" fullinertia="0.0012242 0.0013918 0.0004858 7e-07 2.23e-05 -0.0002231"/>
          <joint name="left_leg_yaw_joint" axis="0 0 -1" range="-1.05 1.05"/>
          <body name="left_leg_pitch_link" pos="0 0 -0.1455">
            <inertial mass="6.3327" pos="0.04076 0.00698 -0.07351" fullinertia="0.0223971 0.0360764 0.0159196 0.0004899 0.0086457 -0.0004253"/>
            <joint name="left_leg_pitch_joint" axis="0 1 0" range="-1.57 1.31"/>
            <geom name="left_thigh" fromto="0 0 0 0.16 0 -0.277" size="0.07"/>
            <body name="left_knee_link" pos="0.16 0 -0.27713">
              <inertial mass="2.409" pos="-0.04499 0.00015 -0.10368" fullinertia="0.0079763 0.011123 0.0048543 -2.61e-05 -0.0041741 -8.74e-05"/>
              <joint name="left_knee_joint" axis="0 -1 0" range="-1.05 1.1"/>
              <geom name="left_shin" fromto="0 0 0 -0.14 0 -0.24" size="0.05"/>
              <body name="left_ankle_pitch_link" pos="-0.16 0 -0.27713">
                <inertial mass="0.0435" pos="0 0 0" fullinertia="1.2e-06 6.7e-06 6.5e-06 0 0 0"/>
                <joint name="left_ankle_pitch_joint" axis="0 1 0" range="-0.7 0.87"/>
                <body name="left_ankle_roll_link" pos="0 0 0">
                  <inertial mass="0.3435" pos="0.02581 0 -0.03358" fullinertia="0.0001279 0.0008492 0.0009367 0 1.12e-05 0"/>
                  <joint name="left_ankle_roll_joint" axis="1 0 0" range="-0.44 0.44"/>
                  <geom name="left_sole" type="box" pos="0.03 0 -0.039" size="0.104 0.044 0.017"/>
                  <geom name="left_foot" class="bumper" fromto="-0.03 0 -0.012 0.09 0 -0.012" size="0.044"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
      <body name="right_leg_roll_link" pos="0 -0.117 -0.1295">
        <inertial mass="1.7968" pos="-0.00281 0.00013 0.00486" fullinertia="0.0025009 0.0026951 0.00366 0 -3.47e-05 3e-07"/>
        <joint name="right_leg_roll_joint" axis="1 0 0" range="-1.57 0.44"/>
        <body name="right_leg_yaw_link" pos="0 0 0">
          <inertial mass="0.6148" pos="-0.00135 0.01465 -0.07754" fullinertia="0.0012242 0.0013918 0.0004859 -7e-07 2.23e-05 0.0002231"/>
          <joint name="right_leg_yaw_joint" axis="0 0 -1" range="-1.05 1.05"/>
          <body name="right_leg_pitch_link" pos="0 0 -0.1455">
            <inertial mass="6.3308" pos="0.04077 -0.00697 -0.07353" fullinertia="0.0223919 0.0360695 0.0159167 -0.0004893 0.0086451 0.0004246"/>
            <joint name="right_leg_pitch_joint" axis="0 -1 0" range="-1.31 1.57"/>
            <geom name="right_thigh" fromto="0 0 0 0.16 0 -0.277" size="0.07"/>
            <body name="right_knee_link" pos="0.16 0 -0.27713">
              <inertial mass="2.4104" pos="-0.04504 -7e-05 -0.10374" fullinertia="0.0079948 0.0111536 0.0048679 2.24e-05 -0.0041886 8.36e-05"/>
              <joint name="right_knee_joint" axis="0 1 0" range="-1.1 1.05"/>
              <geom name="right_shin" fromto="0 0 0 -0.14 0 -0.24" size="0.05"/>
              <body name="right_ankle_pitch_link" pos="-0.16 0 -0.27713">
                <inertial mass="0.099" pos="0 0 0" fullinertia="4.4e-06 1.89e-05 1.89e-05 0 0 0"/>
                <joint name="right_ankle_pitch_joint" axis="0 -1 0" range="-0.87 0.7"/>
                <body name="right_ankle_roll_link" pos="0 0 0">
                  <inertial mass="0.3435" pos="0.02581 0.00066 -0.03358" fullinertia="0.0001811 0.0008492 0.0009899 5.9e-06 1.12e-05 3.9e-06"/>
                  <joint name="right_ankle_roll_joint" axis="1 0 0" range="-0.44 0.44"/>
                  <geom name="right_sole" type="box" pos="0.03 0 -0.039" size="0.104 0.044 0.017"/>
                  <geom name="right_foot" class="bumper" fromto="-0.03 0 -0.012 0.09 0 -0.012" size="0.044"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <contact>
    <pair geom1="left_thigh" geom2="right_thigh"/>
    <pair geom1="left_thigh" geom2="right_shin"/>
    <pair geom1="left_thigh" geom2="right_foot"/>
    <pair geom1="left_shin" geom2="right_thigh"/>
    <pair geom1="left_shin" geom2="right_shin"/>
    <pair geom1="left_shin" geom2="right_foot"/>
    <pair geom1="left_foot" geom2="right_thigh"/>
    <pair geom1="left_foot" geom2="right_shin"/>
    <pair geom1="left_foot" geom2="right_foot"/>
  </contact>
  <actuator>
    <position name="left_leg_roll_joint" joint="left_leg_roll_joint" forcerange="-100 100"/>
    <position name="left_leg_yaw_joint" joint="left_leg_yaw_joint" forcerange="-100 100"/>
    <position name="left_leg_pitch_joint" joint="left_leg_pitch_joint" forcerange="-250 250"/>
    <position name="left_knee_joint" joint="left_knee_joint" forcerange="-250 250"/>
    <position name="left_ankle_pitch_joint" joint="left_ankle_pitch_joint" forcerange="-100 100"/>
    <position name="left_ankle_roll_joint" joint="left_ankle_roll_joint" forcerange="-100 100"/>
    <position name="right_leg_roll_joint" joint="right_leg_roll_joint" forcerange="-100 100"/>
    <position name="right_leg_yaw_joint" joint="right_leg_yaw_joint" forcerange="-100 100"/>
    <position name="right_leg_pitch_joint" joint="right_leg_pitch_joint" forcerange="-250 250"/>
    <position name="right_knee_joint" joint="right_knee_joint" forcerange="-250 250"/>
    <position name="right_ankle_pitch_joint" joint="right_ankle_pitch_joint" forcerange="-100 100"/>
    <position name="right_ankle_roll_joint" joint="right_ankle_roll_joint" forcerange="-100 100"/>
  </actuator>
</mujoco>
